- id: tforch-check
  name: tforch check
  description: Refuses a commit that breaks an output which another stack reads.
  language: rust
  entry: tforch check --base HEAD
  files: '(\.(tf|tofu|tfvars)(\.json)?|\.(tfbackend|backend|hcl|conf|config)|(^|/)tforch\.yaml)$'
  pass_filenames: false
