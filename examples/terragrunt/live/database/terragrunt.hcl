include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//database"
}

dependency "network" {
  config_path = "../network"
}

inputs = {
  subnet_id = dependency.network.outputs.subnet_ids[0]
}
