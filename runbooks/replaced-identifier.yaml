# A replaced identifier: add the new object, move every consumer to it, then drop the old one.
#
# In one apply, the old object would be destroyed while its consumers still point at it. So the producer
# has two steps, and a variable keeps the old object alive through the first. The variable's default
# is the final one, which leaves the merged code describing the finished state.
# This runbook carries examples/changes/replaced-identifier.patch across examples/shop.
#
# To let the consumers settle before the old object goes:  tforch run RUNBOOK --until stacks/reporting

version: 1
name: rotate-database-credentials
description: Move every client of the database to new credentials.
owner: "@shop/data"
risk: A client that was missed loses its access at drop-old.
recovery: Both sets of credentials work until drop-old, so it is safe to stay stopped before that step.
base: main

steps:
  - id: add-new # A stack with several steps needs an id on each.
    stack: stacks/database
    vars: {keep_old_credentials: true}
    expect: {add: 1, destroy: 0}
    outputs:
      changed: [credentials_id, password]
      unchanged: [endpoint]

  - stack: stacks/orders
    expect: {add: 0, change: 1, destroy: 0}
    verify: # Runs in the stack's folder. The old credentials go only if this passes.
      - run: ./smoke-test

  - stack: stacks/reporting
    expect: {add: 0, change: 1, destroy: 0}

  - id: drop-old
    stack: stacks/database
    vars: {keep_old_credentials: false}
    allow: # Any other destroy or replace stops the run.
      destroy: ["terraform_data.credentials[*]"]
    outputs:
      unchanged: [credentials_id, password, endpoint]

watch: [stacks/checkout]
