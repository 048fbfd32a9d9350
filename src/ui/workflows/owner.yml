      - name: Check what the owner has applied
        run: exec tforch run "$RUNBOOK" --step="$STEP" --wait
      - name: Summary
        if: always()
        run: tforch status "$RUNBOOK" | sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY"
