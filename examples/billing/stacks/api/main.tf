terraform {
  backend "local" {
    path = "../../.state/api.tfstate"
  }
}

data "terraform_remote_state" "database" {
  backend = "local"
  config  = { path = "../../.state/database.tfstate" }
}

locals {
  environment = {
    PGHOST     = data.terraform_remote_state.database.outputs.connection.host
    PGPORT     = data.terraform_remote_state.database.outputs.connection.port
    PGDATABASE = data.terraform_remote_state.database.outputs.connection.database
    PGUSER     = data.terraform_remote_state.database.outputs.connection.user
    PGOPTIONS  = "-c search_path=${data.terraform_remote_state.database.outputs.invoice_schema}"
  }
}

# Stands in for the service.
resource "terraform_data" "deployment" {
  input = {
    image       = "billing-api:1"
    environment = local.environment
  }
}

output "environment" {
  value = local.environment
}

output "database_password" {
  value     = data.terraform_remote_state.database.outputs.password
  sensitive = true
}
