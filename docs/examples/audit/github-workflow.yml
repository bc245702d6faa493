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
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # LASTWORD_SOURCE is a repository variable: a wheel's URL, or git+URL@COMMIT.
      - run: pip install "$LASTWORD_SOURCE"
        env:
          LASTWORD_SOURCE: ${{ vars.LASTWORD_SOURCE }}
      - run: lastword audit --managed managed-settings.json --format sarif > audit.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: audit.sarif
