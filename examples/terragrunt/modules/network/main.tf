variable "cidr" {
  type = string
}

resource "terraform_data" "subnet" {
  count            = 2
  triggers_replace = cidrsubnet(var.cidr, 8, count.index)
}

output "subnet_ids" {
  value = terraform_data.subnet[*].id
}
