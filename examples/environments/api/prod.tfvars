env      = "prod"
replicas = 4
