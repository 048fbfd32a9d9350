terraform {
  backend "local" {
    path = "../../.state/checkout.tfstate"
  }
}

data "terraform_remote_state" "orders" {
  backend = "local"
  config  = { path = "../../.state/orders.tfstate" }
}

module "service" {
  source = "../../modules/service"
  name   = "checkout"

  settings = {
    orders_url = data.terraform_remote_state.orders.outputs.url
  }
}

output "url" {
  value = module.service.url
}
