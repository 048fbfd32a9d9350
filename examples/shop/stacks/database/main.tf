terraform {
  backend "local" {
    path = "../../.state/database.tfstate"
  }
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../../.state/network.tfstate" }
}

resource "terraform_data" "primary" {
  input = "db-primary.shop.internal"

  # As with a real database, other subnets mean another instance.
  triggers_replace = data.terraform_remote_state.network.outputs.subnet_ids
}

resource "terraform_data" "standby" {
  input            = "db-standby.shop.internal"
  triggers_replace = data.terraform_remote_state.network.outputs.subnet_ids
}

resource "terraform_data" "firewall" {
  input = [
    data.terraform_remote_state.network.outputs.cidr,
    data.terraform_remote_state.network.outputs.office_cidr,
  ]
}

output "endpoint" {
  value = terraform_data.primary.input
}
