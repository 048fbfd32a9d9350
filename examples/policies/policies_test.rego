# Each hazard and its innocent twin. `conftest verify --policy examples/policies` runs these.
package main

import rego.v1

denials(kind, actions, after) := number if {
	plan := {"resource_changes": [{"address": "it", "type": kind, "change": {"actions": actions, "after": after}}]}
	number := count(deny) with input as plan
}

test_stateful_deletes if {
	denials("aws_db_instance", ["create", "delete"], {}) == 1
	denials("aws_db_instance", ["update"], {}) == 0
	denials("aws_instance", ["delete"], null) == 0
}

test_public_buckets if {
	denials("aws_s3_bucket_acl", ["create"], {"acl": "public-read"}) == 1
	denials("aws_s3_bucket_acl", ["create"], {"acl": "private"}) == 0
	denials("aws_s3_bucket_public_access_block", ["update"], {"block_public_acls": false}) == 1
	denials("google_storage_bucket_iam_member", ["create"], {"member": "allUsers"}) == 1
	denials("google_storage_bucket_iam_binding", ["create"], {"members": ["allUsers"]}) == 1
	denials("aws_s3_bucket_public_access_block", ["delete"], null) == 1
	denials("aws_s3_bucket_policy", ["create"], {"policy": `{"Statement": [{"Effect": "Allow", "Principal": "*"}]}`}) == 1
	denials("aws_s3_bucket_policy", ["create"], {"policy": `{"Statement": {"Effect": "Allow", "Principal": {"AWS": ["*"]}}}`}) == 1
	denials("aws_s3_bucket_policy", ["create"], {"policy": `{"Statement": [{"Effect": "Deny", "Principal": "*"}]}`}) == 0
}

test_open_security_groups if {
	ssh := {"from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}
	denials("aws_security_group", ["update"], {"ingress": [ssh]}) == 1
	denials("aws_security_group", ["no-op"], {"ingress": [ssh]}) == 0
	denials("aws_security_group", ["update"], {"ingress": [object.union(ssh, {"cidr_blocks": ["10.0.0.0/8"]})]}) == 0
	denials("aws_security_group_rule", ["create"], object.union(ssh, {"type": "egress"})) == 0
	denials("aws_vpc_security_group_ingress_rule", ["create"], {"from_port": 22, "to_port": 22, "cidr_ipv6": "::/0"}) == 1
	denials("aws_vpc_security_group_ingress_rule", ["create"], {"from_port": 443, "to_port": 443, "cidr_ipv6": "::/0", "ip_protocol": "tcp"}) == 0
	denials("aws_vpc_security_group_ingress_rule", ["create"], {"from_port": 443, "to_port": 443, "cidr_ipv6": "::/0", "ip_protocol": "-1"}) == 1
	denials("aws_default_security_group", ["update"], {"ingress": [ssh]}) == 1
}
