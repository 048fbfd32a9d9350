version: 1
stacks:
  # One folder, with a workspace for each environment. The list is the order of promotion.
  - match: network
    workspaces: [staging, prod]

  # api needs no rule: each ENV.tfbackend beside its partial backend makes a stack, with ENV.tfvars.
