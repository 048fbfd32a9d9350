# One deployment of a service, in the shared network.

variable "name" {
  type = string
}

variable "settings" {
  type    = map(string)
  default = {}
}

# The path is taken from the stack that calls this module.
data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../../.state/network.tfstate" }
}

resource "terraform_data" "deployment" {
  input = {
    name     = var.name
    subnets  = data.terraform_remote_state.network.outputs.subnet_ids
    settings = var.settings
  }
}

output "url" {
  value = "http://${var.name}.shop.internal"
}
