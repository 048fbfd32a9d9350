resource "terraform_data" "export_bucket" {}
