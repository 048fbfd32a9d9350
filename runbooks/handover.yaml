# A move between states: one state adopts an object with `import`, and another lets go of it with `removed`.
#
# The import goes first, so that a stop between the two steps never leaves the object in no state.
# The run is refused if the import names another object, or if either step would destroy it.
# This runbook carries examples/changes/handover.patch across examples/shop, once the id in it is filled in.

version: 1
name: hand-over-export-bucket
description: The bucket for the nightly export moves to the stack that writes to it.
owner: "@shop/data"
risk: Between the two steps both states have the bucket, so nobody else may apply either.
recovery: Fix the cause and resume. The old code would destroy the bucket in one state and create it again in the other.
base: main

steps:
  - stack: stacks/reporting
    reason: Adopts the bucket.
    expect: {add: 0, change: 0, destroy: 0}

  - stack: stacks/database
    reason: Forgets it.
    expect: {add: 0, change: 0, destroy: 0}
    allow:
      forget: [terraform_data.export_bucket]
