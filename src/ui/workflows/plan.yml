      - run: exec tforch run "$RUNBOOK" --step="$STEP" --plan-only --full-plan --wait
      - id: gate
        name: Note the plan that waits
        run: |
          tforch status "$RUNBOOK" --json | jq -r '
            "digest=\(.waiting | select(.step == env.STEP) | .digest)",
            "due=\(.waiting.step == env.STEP or .waiting_for_owner == env.STEP)"' >>"$GITHUB_OUTPUT"
      - name: Summary
        if: always()
        run: tforch status "$RUNBOOK" | sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY"
    outputs:
      digest: ${{ steps.gate.outputs.digest }}
      due: ${{ steps.gate.outputs.due }}
