name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the baseline's git log is part of the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install -c constraints.txt -e ".[dev]"
      - name: Install LaTeX for the report's tests; the runner has Chrome
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends texlive-latex-base texlive-latex-recommended
      - name: Lint
        run: ruff format --check . && ruff check . && mypy && lint-imports
      - name: Tests
        run: python -m pytest -n auto --maxprocesses 4
      # A cache cannot be rewritten, so each run saves a new one and starts from the latest.
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: reports/history
          key: pdeduel-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pdeduel-history-
      - name: Accuracy gate
        run: python -m pytest benchmarks/ --benchmark
      - name: Summary
        if: ${{ !cancelled() && hashFiles('reports/baseline.csv') != '' }}
        continue-on-error: true
        run: pdeduel compare reports/baseline.csv reports/latest --markdown >> "$GITHUB_STEP_SUMMARY" || test $? = 1
      - name: Save the history
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: reports/history
          key: pdeduel-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ github.run_attempt }}
          path: |
            reports/latest
            reports/history
