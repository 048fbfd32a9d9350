- id: tforch-check
  name: tforch check
  description: Refuses a commit that breaks an output which another stack reads.
  language: rust
  entry: tforch check --base HEAD
  # pre-commit matches no pattern against a deleted file, and deleting outputs.tf is a breaking change.
  always_run: true
  pass_filenames: false
