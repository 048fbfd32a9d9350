# Written by `tforch ci github`. Write it again when the runbook's steps change.
#
# Give each stack's environment its reviewers and the credentials that may write its state. The one that ends in
# ".plan" needs no reviewers: its credentials may read and lock that state. All of them need the journal.
# A script begins with `exec`, since a cancellation signals only a step's first process.
name: %NAME%

on: workflow_dispatch

permissions: {}

concurrency:
  group: %GROUP%
  cancel-in-progress: false

defaults:
  run:
    shell: bash

env:
  RUNBOOK: %RUNBOOK%

jobs:%JOBS%
  report:
    name: Report
    needs: [%ALL%]
    if: always()
    environment: tforch-read
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/tforch
        with:
          source: ${{ vars.TFORCH_SOURCE }}
          role: ${{ vars.TFORCH_ROLE }}
          region: ${{ vars.TFORCH_REGION }}
      - run: |
          tforch report "$RUNBOOK" >>"$GITHUB_STEP_SUMMARY"
          tforch report "$RUNBOOK" --format html >"$RUNNER_TEMP/record.html"
      - uses: actions/upload-artifact@v4
        with:
          name: change-record-${{ github.run_attempt }}
          path: ${{ runner.temp }}/record.html
