{% from "macros.yml" import prepare, runner %}
# Written by `tforch ci github`. Write it again when the runbook's steps change.
#
# Give each stack's environment its reviewers and the credentials that may write its state. The one that ends in
# ".plan" needs no reviewers: its credentials may read and lock that state. All of them need the journal.
{% if has_steps_label %}
# A command, a wait or a manual step that is in no stack has "tforch-steps" and "tforch-steps.plan" in the same way.
{% endif %}
# A script begins with `exec`, since a cancellation signals only a step's first process.
name: << "Window " ~ name >>

on: workflow_dispatch

permissions: {}

concurrency:
  group: tforch-window-<< digest | safe >>
  cancel-in-progress: false

defaults:
  run:
    shell: bash

env:
  RUNBOOK: << "./" ~ runbook >>

jobs:
{% for job in jobs %}
  << job.id | safe >>:
    name: << job.title ~ " " ~ job.step >>
    {% if job.needs %}
    needs: [<< job.needs | join(", ") | safe >>]
    {% endif %}
    {% if job.kind == "Apply" %}
    if: ${{ !failure() && !cancelled() && needs.<< job.needs[0] | safe >>.outputs.due == 'true' }}
    environment: << job.label >>
    {% else %}
    if: ${{ !failure() && !cancelled() }}
    environment: << job.label ~ ".plan" >>
    {% endif %}
    {# The owner's own pipeline needs the state's group while this job waits for its approval. #}
    {% if job.stack and not job.by_owner %}
    concurrency:
      group: << "tforch/" ~ job.label >>
      cancel-in-progress: false
    {% endif %}
    << runner() >>
    env:
      STACK: << job.stack >>
      STEP: << job.step >>
      {# The settings allow only letters, digits and underscores in such a name. #}
      {% for name in webhooks %}
      << name >>: ${{ secrets.<< name | safe >> }}
      {% endfor %}
    steps:
      << prepare() >>
      {% if job.kind == "Baseline" %}
      - run: exec tforch baseline "$RUNBOOK" --stack="$STACK"
      {% elif job.kind == "Rehearse" %}
      - run: exec tforch rehearse "$RUNBOOK" --step="$STEP" --format markdown >>"$GITHUB_STEP_SUMMARY"
      {% elif job.kind == "Audit" %}
      - run: exec tforch audit "$RUNBOOK" --stack="$STACK"
      {% elif job.kind == "Wait" %}
      - run: exec tforch run "$RUNBOOK" --step="$STEP" --wait
      {% elif job.kind == "Plan" %}
      - run: exec tforch run "$RUNBOOK" --step="$STEP" --plan-only --full-plan --wait
      - id: plan
        name: Note the plan that waits
        run: |
          tforch status "$RUNBOOK" --json | jq -r '
            "digest=\(.waiting | select(.step == env.STEP) | .digest)",
            "due=\(.waiting.step == env.STEP or .waiting_for_owner == env.STEP)"' >>"$GITHUB_OUTPUT"
      {% elif job.by_owner %}
      - name: Check what the owner has applied
        run: exec tforch run "$RUNBOOK" --step="$STEP" --wait
      {% else %}
      - name: Approve the plan that was reviewed, and no other
        env:
          DIGEST: ${{ needs.<< job.needs[0] | safe >>.outputs.digest }}
        run: exec tforch approve "$RUNBOOK" --plan="$DIGEST" --by="the environment of $<< ("STACK" if job.stack else "STEP") | safe >>"
      - id: apply
        run: exec tforch run "$RUNBOOK" --step="$STEP" --wait
      - name: Wait for an apply that outlasted the cancellation, and record it
        if: cancelled() && steps.apply.outcome == 'cancelled'
        run: exec tforch run "$RUNBOOK" --step="$STEP" --plan-only
      {% endif %}
      {% if job.kind in ["Plan", "Apply"] %}
      - name: Summary
        if: always()
        run: tforch status "$RUNBOOK" | sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY"
      {% endif %}
    {% if job.kind == "Plan" %}
    outputs:
      digest: ${{ steps.plan.outputs.digest }}
      due: ${{ steps.plan.outputs.due }}
    {% endif %}

{% endfor %}
  report:
    name: Report
    needs: [<< jobs | map(attribute="id") | join(", ") | safe >>]
    if: always()
    environment: tforch-read
    << runner() >>
    steps:
      << prepare() >>
      - run: |
          tforch report "$RUNBOOK" >>"$GITHUB_STEP_SUMMARY"
          tforch report "$RUNBOOK" --format html >"$RUNNER_TEMP/record.html"
      - uses: actions/upload-artifact@v4
        with:
          name: change-record-${{ github.run_attempt }}
          path: ${{ runner.temp }}/record.html
