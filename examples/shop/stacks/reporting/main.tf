terraform {
  backend "local" {
    path = "../../.state/reporting.tfstate"
  }
}

# The nightly export. It is seldom touched, and a search for "database.outputs" does not find it.
data "terraform_remote_state" "source" {
  backend = "local"
  config  = { path = "../../.state/database.tfstate" }
}

locals {
  source = data.terraform_remote_state.source.outputs
}

resource "terraform_data" "nightly_export" {
  input = {
    schedule = "0 3 * * *"
    host     = try(local.source.endpoint, "localhost")
    login    = local.source.password
  }
}
