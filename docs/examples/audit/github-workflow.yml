name: Audit managed settings
on: [push, pull_request]
permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # LASTWORD_SOURCE is a repository variable: a wheel's URL, or git+URL@COMMIT.
      - run: pip install "$LASTWORD_SOURCE"
        env:
          LASTWORD_SOURCE: ${{ vars.LASTWORD_SOURCE }}
      - run: lastword policy check policies/
      # The folder, so that the drop-ins in managed-settings.d are audited with the file.
      # Status 1 means findings, and leaves a report to upload. Any other failure leaves none.
      - id: audit
        if: ${{ !cancelled() }}
        run: |
          status=0
          lastword audit --managed . --ignore-file audit-ignores.toml --format sarif > audit.sarif || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          exit "$status"
      - if: ${{ !cancelled() && contains(fromJSON('["0", "1"]'), steps.audit.outputs.status) }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: audit.sarif
          category: lastword
      - name: Fail unless nothing is looser
        if: ${{ !cancelled() && github.base_ref }}
        run: |
          git worktree add "$RUNNER_TEMP/base" "origin/$GITHUB_BASE_REF"
          lastword diff "$RUNNER_TEMP/base" .
