# A removal: a consumer stops reading an output, and its producer drops it.
#
# The consumer goes first. The other way round, its applied code would read an output that is gone.
# If any other stack still reads the output, even behind try(), the run is refused before it starts.
# This runbook carries examples/changes/removal.patch across examples/shop.

version: 1
name: drop-office-network
description: Close the database to the office network, now that everybody uses the VPN.
owner: "@shop/data"
risk: Anyone who still connects from the office without the VPN is cut off.
recovery: Until the second step, applying stacks/database from main opens it again.
base: main

steps:
  - stack: stacks/database
    reason: Stops reading office_cidr.
    expect: {add: 0, change: 1, destroy: 0}

  - stack: stacks/network
    reason: Drops the output. No resource changes.
    expect: {add: 0, change: 0, destroy: 0}
    outputs:
      absent: [office_cidr]

watch: [stacks/orders, stacks/checkout, stacks/reporting]
