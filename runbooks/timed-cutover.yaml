# A timed cutover: an output changes its value, and its consumers must follow within an agreed time.
#
# This runbook carries examples/changes/timed-cutover.patch across examples/shop.

version: 1
name: cut-over-to-standby
description: Send all traffic to the standby database, so that the primary can be upgraded.
ticket: CHG-1042
owner: "@shop/data"
risk: Orders may fail for the few seconds between the first two steps.
recovery: The primary is left running. To roll back, apply stacks/database and then stacks/orders from main.
base: main

# The first apply is refused outside these hours. Running past the end only warns, since stopping
# half-way is rarely safer. Each time needs Z or an offset.
window: {start: 2027-01-09T22:00:00Z, end: 2027-01-10T01:00:00Z}

# How long to wait for somebody else's lock on a state.
lock_timeout: 2m

# These run at the root, at the start of every run, and each must exit with 0.
preflight:
  - run: ./pipelines-are-paused

steps:
  - stack: stacks/database
    expect: {add: 0, change: 0, destroy: 0}
    outputs:
      changed: [endpoint]

  - stack: stacks/orders
    expect: {add: 0, change: 1, destroy: 0}
    verify:
      - {run: ./smoke-test, timeout: 30s, retries: 5, interval: 10s}

watch: [stacks/checkout]

# Every consumer of a changed output must be a step, or be listed here.
out_of_scope:
  - stack: stacks/reporting
    outputs: [endpoint]
    reason: The export can read from the primary until its owners apply on Monday.
