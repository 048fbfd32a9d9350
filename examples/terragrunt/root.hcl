# Each unit keeps its state under its own path. STATE_ENDPOINT is an S3 server of your own, such as MinIO.
remote_state {
  backend = "s3"
  generate = {
    path      = "backend.tf"
    if_exists = "overwrite"
  }
  config = {
    bucket       = "states"
    key          = "${path_relative_to_include()}/terraform.tfstate"
    region       = "eu-west-1"
    use_lockfile = true

    endpoints                   = { s3 = get_env("STATE_ENDPOINT", "http://127.0.0.1:9000") }
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }

  # The bucket is there already, so Terragrunt need not look at it.
  disable_init = true
}
