# No plan lets the whole world in, other than on the ports of the web.
package main

import rego.v1

world := {"0.0.0.0/0", "::/0"}

deny contains message if {
	some resource in input.resource_changes
	resource.change.actions != ["no-op"]
	some rule in ingress_rules(resource.type, resource.change.after)
	is_open(rule)
	not is_web(rule)
	message := sprintf("%s would be open to the world", [resource.address])
}

ingress_rules(kind, after) := after.ingress if kind in {"aws_security_group", "aws_default_security_group"}

ingress_rules("aws_security_group_rule", after) := [after] if after.type == "ingress"

ingress_rules("aws_vpc_security_group_ingress_rule", after) := [after]

is_open(rule) if rule[{"cidr_blocks", "ipv6_cidr_blocks"}[_]][_] in world

is_open(rule) if rule[{"cidr_ipv4", "cidr_ipv6"}[_]] in world

is_web(rule) if {
	object.get(rule, "protocol", object.get(rule, "ip_protocol", "")) in {"tcp", "6"}
	rule.from_port == rule.to_port
	rule.from_port in {80, 443}
}
