      - name: Approve the plan that was reviewed, and no other
        env:
          DIGEST: ${{ needs.%PLAN%.outputs.digest }}
        run: exec tforch approve "$RUNBOOK" --plan="$DIGEST" --by="the environment of $STACK"
      - id: apply
        run: exec tforch run "$RUNBOOK" --step="$STEP" --wait
      - name: Wait for an apply that outlasted the cancellation, and record it
        if: cancelled() && steps.apply.outcome == 'cancelled'
        run: exec tforch run "$RUNBOOK" --step="$STEP" --plan-only
      - name: Summary
        if: always()
        run: tforch status "$RUNBOOK" | sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY"
