variable "database_url" {
  type = string
}

resource "terraform_data" "deployment" {
  input = { DATABASE_URL = var.database_url }
}
