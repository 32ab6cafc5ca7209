# Save it as .github/workflows/translations.yml, and set the repository variables MTQE_REPOSITORY (the URL of a clone of
# mtqe) and MTQE_REVISION (a commit). Create the baseline once, with the command of the last step.
name: translations
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - id: cache
        uses: actions/cache@v6
        with:
          path: ~/.cargo/bin/mtqe
          key: mtqe-${{ runner.os }}-${{ vars.MTQE_REVISION }}
      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          REPOSITORY: ${{ vars.MTQE_REPOSITORY }}
          REVISION: ${{ vars.MTQE_REVISION }}
        run: rustup update stable && cargo install --locked --git "$REPOSITORY" --rev "$REVISION" mtqe
      - run: mtqe check . --baseline .mtqe-baseline.jsonl --format github
