resource "terraform_data" "credentials" {}

output "credentials_id" {
  value = terraform_data.credentials.id
}

output "password" {
  value     = sha1(terraform_data.credentials.id)
  sensitive = true
}
