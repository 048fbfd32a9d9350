terraform {
  backend "local" {}
}

variable "env" {
  type = string
}

variable "replicas" {
  type = number
}

data "terraform_remote_state" "network" {
  backend   = "local"
  workspace = var.env
  config    = { workspace_dir = "../.state/network" }
}

resource "terraform_data" "deployment" {
  input = {
    replicas = var.replicas
    resolver = data.terraform_remote_state.network.outputs.resolver
  }
}

output "url" {
  value = "https://api.${var.env}.example.com"
}
