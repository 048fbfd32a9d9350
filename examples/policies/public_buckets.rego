# No plan opens a bucket to everybody.
package main

import rego.v1

deny contains message if {
	some resource in input.resource_changes
	resource.change.actions != ["no-op"]
	opens_bucket(resource.type, resource.change.after)
	message := sprintf("%s would let a bucket be public", [resource.address])
}

deny contains message if {
	some resource in input.resource_changes
	resource.type == "aws_s3_bucket_public_access_block"
	resource.change.actions == ["delete"]
	message := sprintf("%s would no longer keep a bucket private", [resource.address])
}

opens_bucket("aws_s3_bucket_policy", after) if {
	some statement in as_list(json.unmarshal(after.policy).Statement)
	statement.Effect == "Allow"
	not statement.Condition
	is_everybody(statement.Principal)
}

opens_bucket("google_storage_bucket_iam_binding", after) if after.members[_] in {"allUsers", "allAuthenticatedUsers"}

opens_bucket(kind, after) if {
	kind in {"aws_s3_bucket", "aws_s3_bucket_acl"}
	after.acl in {"public-read", "public-read-write", "authenticated-read"}
}

opens_bucket("aws_s3_bucket_public_access_block", after) if {
	some setting in ["block_public_acls", "block_public_policy", "ignore_public_acls", "restrict_public_buckets"]
	after[setting] == false
}

opens_bucket("google_storage_bucket_iam_member", after) if after.member in {"allUsers", "allAuthenticatedUsers"}

opens_bucket("azurerm_storage_container", after) if after.container_access_type in {"blob", "container"}

is_everybody("*")

is_everybody(principal) if "*" in as_list(principal.AWS)

as_list(value) := value if is_array(value)

as_list(value) := [value] if not is_array(value)
