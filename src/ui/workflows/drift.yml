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
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        shard: [%SHARDS%]
    env:
      ROOT: %ROOT%
      SHARD: ${{ matrix.shard }}/%COUNT%
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tforch
        with:
          source: ${{ vars.TFORCH_SOURCE }}
          role: ${{ vars.TFORCH_ROLE }}
          region: ${{ vars.TFORCH_REGION }}
      - run: exec tforch -C "./$ROOT" drift --shard "$SHARD" --format markdown >>"$GITHUB_STEP_SUMMARY"
