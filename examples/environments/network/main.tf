terraform {
  backend "local" {
    workspace_dir = "../.state/network"
  }
}

locals {
  cidr = { staging = "10.1.0.0/16", prod = "10.2.0.0/16" }[terraform.workspace]
}

resource "terraform_data" "resolver" {
  input = cidrhost(local.cidr, 2)
}

output "resolver" {
  value = terraform_data.resolver.input
}
