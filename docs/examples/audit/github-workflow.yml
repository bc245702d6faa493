name: Audit managed settings
on: [push, pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # LASTWORD_SOURCE is a repository variable: a wheel's URL, or git+URL@COMMIT.
      - run: pip install "$LASTWORD_SOURCE"
        env:
          LASTWORD_SOURCE: ${{ vars.LASTWORD_SOURCE }}
      # The folder, so that the drop-ins in managed-settings.d are audited with the file.
      - run: lastword audit --managed . --format sarif > audit.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: audit.sarif
      - name: Fail on a loosening
        if: ${{ !cancelled() && github.base_ref }}
        run: |
          git worktree add "$RUNNER_TEMP/base" "origin/$GITHUB_BASE_REF"
          lastword diff "$RUNNER_TEMP/base" .
