# Copy this to .github/workflows/, and put the account that hosts torchbisect in place of OWNER.
name: torch matrix

on:
  pull_request:
  schedule:
    - cron: "30 14 * * *"

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: OWNER/torchbisect@main
        with:
          torch: ${{ github.event_name == 'schedule' && 'latest,nightly' || '2.7,2.8,latest' }}
          command: pytest tests
          arguments: --runner venv
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: torchbisect-report
          path: torchbisect-report
