# Runs the experiment on each pull request, compares it with main, and comments with what changed.
name: Bakeoff

on:
  push:
    branches: [main]
  pull_request:
  # Run it by hand on main to make a baseline, since GitHub drops a cache that is unused for a week.
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

env:
  EXPERIMENT: experiment.toml
  BAKEOFF_CACHE: .bakeoff-cache

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - name: Install your project, which must have Bakeoff among its dependencies
        run: uv sync && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      - name: Fetch earlier model calls, so that only what changed is paid for
        uses: actions/cache/restore@v4
        with:
          path: .bakeoff-cache
          key: bakeoff-calls-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bakeoff-calls-
      - name: Fetch the baseline
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: baseline.zip
          key: bakeoff-baseline-${{ github.event.pull_request.base.sha }}
          restore-keys: bakeoff-baseline-
      - name: Stop if there is none
        if: github.event_name == 'pull_request' && hashFiles('baseline.zip') == ''
        run: |
          echo "Bakeoff has no baseline. Run its workflow on main, then run this check again." | tee comment.md
          exit 1

      - name: Compare with the baseline
        if: github.event_name == 'pull_request'
        env: # Add the keys that your models need, here and below.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: bakeoff run "$EXPERIMENT" --cache --baseline baseline.zip --markdown comment.md
      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        # A pull request from a fork may not comment, and has the summary alone.
        continue-on-error: true
        run: |
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none

      - name: Make the baseline
        if: github.event_name != 'pull_request'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          bakeoff run "$EXPERIMENT" --cache --name main --replace
          bakeoff export main --all -o baseline.zip
      - name: Keep the baseline
        if: github.event_name != 'pull_request'
        uses: actions/cache/save@v4
        with:
          path: baseline.zip
          key: bakeoff-baseline-${{ github.sha }}

      # Also after a failed gate. Otherwise each rerun would pay again, and might pass by luck.
      - name: Keep the model calls
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: .bakeoff-cache
          key: bakeoff-calls-${{ github.run_id }}-${{ github.run_attempt }}
