{% from "macros.yml" import prepare, runner %}
# Written by `tforch ci github --pull-request`.
#
# A plan runs the pull request's code, so the environment tforch-read must only be able to read.
name: tforch review

on: pull_request

permissions: {}

defaults:
  run:
    shell: bash

concurrency:
  group: tforch-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  ROOT: << root >>
  # The checkout is a merge of the pull request into its target, which is the first parent.
  BASE: HEAD^1

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      << prepare(credentials=false) >>
      - run: exec tforch -C "./$ROOT" check --base "$BASE" --format github

  rehearse:
    if: github.event.pull_request.head.repo.full_name == github.repository
    environment: tforch-read
    << runner() >>
    steps:
      << prepare() >>
      - run: exec tforch -C "./$ROOT" rehearse --base "$BASE" --format markdown >"$RUNNER_TEMP/comment.md"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rehearsal
          path: ${{ runner.temp }}/comment.md
          overwrite: true

  # A job of its own, so that none of the pull request's code runs beside a token that may write.
  comment:
    needs: rehearse
    if: ${{ !cancelled() && needs.rehearse.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: rehearsal
      - name: Write the comment, or edit the earlier one
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- tforch rehearsal -->"))) | .id'
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "$issues/comments/$earlier" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
