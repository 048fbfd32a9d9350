terraform {
  backend "local" {
    path = "../../.state/orders.tfstate"
  }
}

data "terraform_remote_state" "database" {
  backend = "local"
  config  = { path = "../../.state/database.tfstate" }
}

module "service" {
  source = "../../modules/service"
  name   = "orders"

  settings = {
    db_host        = data.terraform_remote_state.database.outputs.endpoint
    db_credentials = data.terraform_remote_state.database.outputs.credentials_id
  }
}

output "url" {
  value = module.service.url
}
