include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//service"
}

dependency "database" {
  config_path = "../database"
}

inputs = {
  database_url = "postgres://${dependency.database.outputs.host}/shop"
}
