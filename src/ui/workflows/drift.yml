{% from "macros.yml" import prepare, runner %}
# Written by `tforch ci github --drift`. A job fails when its share has drifted, or cannot be planned.
name: tforch drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  drift:
    environment: tforch-read
    << runner() >>
    strategy:
      fail-fast: false
      matrix:
        shard: [<< range(1, shards + 1) | join(", ") | safe >>]
    env:
      ROOT: << root >>
      SHARD: ${{ matrix.shard }}/<< shards >>
    steps:
      << prepare(history=false) >>
      - run: exec tforch -C "./$ROOT" drift --shard "$SHARD" --format markdown >>"$GITHUB_STEP_SUMMARY"
