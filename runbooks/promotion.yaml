# A promotion: the same change goes through staging, is checked there, and only then reaches production.
#
# Where one folder stands for several states, a stack's id ends with @ and its environment or workspace.
# This runbook carries examples/changes/promotion.patch across examples/environments.
#
# To let staging soak first:  tforch run RUNBOOK --until api@staging

version: 1
name: move-resolver
description: Move the DNS resolver to its new address in each environment.
risk: Lookups fail in an environment between its two steps.
recovery: If staging fails, abandon the window. Production has not been touched.
base: main

steps:
  - stack: network@staging
    expect: {add: 0, change: 1, destroy: 0}
    outputs: {changed: [resolver]}

  - stack: api@staging
    expect: {add: 0, change: 1, destroy: 0}
    verify: # Runs with this environment's backend. Production starts only if it passes.
      - run: test "$("$TFORCH_ENGINE" output -raw url)" = https://api.staging.example.com

  # The same counts again, so production gets no change that staging did not.
  - stack: network@prod
    expect: {add: 0, change: 1, destroy: 0}
    outputs: {changed: [resolver]}

  - stack: api@prod
    expect: {add: 0, change: 1, destroy: 0}
    verify:
      - run: test "$("$TFORCH_ENGINE" output -raw url)" = https://api.prod.example.com
