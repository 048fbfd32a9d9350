terraform {
  backend "local" {
    path = "../../.state/database.tfstate"
  }
}

variable "port" {
  type    = number
  default = 5432
}

variable "password" {
  type      = string
  sensitive = true
}

# Stands in for a managed server, such as an aws_db_instance. It describes a PostgreSQL that runs on this machine.
resource "terraform_data" "server" {
  input = {
    host     = "127.0.0.1"
    port     = var.port
    database = "shop"
    user     = "shop"
  }
}

# Stands in for its parameter group.
resource "terraform_data" "parameters" {
  input = { search_path = "public" }
}

output "connection" {
  value = terraform_data.server.input
}

output "password" {
  value     = var.password
  sensitive = true
}

output "invoice_schema" {
  value = "public"
}
