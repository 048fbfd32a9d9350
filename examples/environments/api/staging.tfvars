env      = "staging"
replicas = 1
