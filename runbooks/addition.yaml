# An addition: a producer gains an output, and a consumer starts to read it.
#
# The producer goes first, because the consumer cannot even be planned until the output exists.
# This runbook carries examples/changes/addition.patch across examples/shop. To use it elsewhere,
# copy it into your repository and change the name, the stacks and the outputs.

version: 1
name: add-private-zone # Names the journal, so each window needs a name of its own.
description: Give the database a name in a private DNS zone.
owner: "@shop/platform"
risk: None for users. Nothing that exists is changed.
recovery: Safe to leave stopped at any point. An output that nobody reads yet does no harm.

# The revision that the states were last applied from. Each stack's plan at this revision must be
# empty, so that nobody else's change rides along.
base: main

steps:
  - stack: stacks/network
    # Any other count stops the run before the apply.
    expect: {add: 1, change: 0, destroy: 0}
    outputs:
      present: [zone_id]
      types: {zone_id: string}
      unchanged: [subnet_ids, cidr]

  - stack: stacks/database
    expect: {add: 1, change: 0, destroy: 0}
    outputs:
      unchanged: [endpoint]

# The other consumers of these two stacks. They are never applied, and the final check proves that
# their states have not moved and that their plans are still empty.
watch: [stacks/orders, stacks/checkout, stacks/reporting]
