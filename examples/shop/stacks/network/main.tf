terraform {
  backend "local" {
    path = "../../.state/network.tfstate"
  }
}

locals {
  cidr  = "10.20.0.0/16"
  zones = ["a", "b"]
}

resource "terraform_data" "vpc" {
  triggers_replace = local.cidr
}

resource "terraform_data" "subnet" {
  for_each         = toset(local.zones)
  triggers_replace = [terraform_data.vpc.id, cidrsubnet(local.cidr, 4, index(local.zones, each.key))]
}

output "subnet_ids" {
  value = [for subnet in terraform_data.subnet : subnet.id]
}

output "cidr" {
  value = local.cidr
}

output "office_cidr" {
  description = "The office network, from before the VPN."
  value       = "192.0.2.0/24"
}
