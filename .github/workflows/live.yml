# Spends money, so only a person starts it. docs/how-to/ci.md has the setup.
name: live

on:
  workflow_dispatch:
    inputs:
      budget:
        description: The most to spend, in USD
        default: "10"
        required: true
      select:
        description: Which experiments, as for pytest -k (empty for all)
        default: ""

permissions:
  contents: read

# Two at once would buy the same runs twice.
concurrency: live

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install, and run the fake studies before any money is spent
        run: |
          make .venv/installed
          .venv/bin/pytest -m fake --forklab-records="$RUNNER_TEMP/fake" --junitxml=
      - name: Run the live studies
        # Ends before the job does, so that what was bought is still kept.
        timeout-minutes: 105
        env:
          # No key is stored: the gateway exchanges a fresh GitHub token each time.
          ANTHROPIC_FEDERATION_RULE_ID: ${{ vars.ANTHROPIC_FEDERATION_RULE_ID }}
          ANTHROPIC_ORGANIZATION_ID: ${{ vars.ANTHROPIC_ORGANIZATION_ID }}
          ANTHROPIC_SERVICE_ACCOUNT_ID: ${{ vars.ANTHROPIC_SERVICE_ACCOUNT_ID }}
          ANTHROPIC_WORKSPACE_ID: ${{ vars.ANTHROPIC_WORKSPACE_ID }}
          BUDGET: ${{ inputs.budget }}
          SELECT: ${{ inputs.select }}
        run: |
          [ -n "$ANTHROPIC_SERVICE_ACCOUNT_ID" ] || unset ANTHROPIC_SERVICE_ACCOUNT_ID
          [ -n "$ANTHROPIC_WORKSPACE_ID" ] || unset ANTHROPIC_WORKSPACE_ID
          exec .venv/bin/pytest -m live -n 8 --forklab-budget="$BUDGET" -k "$SELECT"
      - name: Keep junit and the records
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: records
          path: |
            junit.xml
            records/
      - name: Put the verdicts in the summary
        if: always()
        run: |
          shopt -s nullglob
          for facts in records/*/*/facts.json; do
            .venv/bin/forklab report "${facts%/facts.json}" --markdown >>"$GITHUB_STEP_SUMMARY"
          done
