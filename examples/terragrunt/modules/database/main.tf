variable "subnet_id" {
  type = string
}

# Like a real server, it cannot move to another subnet.
resource "terraform_data" "server" {
  triggers_replace = var.subnet_id
}

output "host" {
  value = "${terraform_data.server.id}.db.internal"
}
