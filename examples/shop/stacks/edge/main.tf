terraform {
  backend "local" {
    path = "../../.state/edge.tfstate"
  }
}

data "terraform_remote_state" "checkout" {
  backend = "local"
  config  = { path = "../../.state/checkout.tfstate" }
}

resource "terraform_data" "route" {
  input = {
    host   = "shop.example.com"
    origin = data.terraform_remote_state.checkout.outputs.url
  }
}
