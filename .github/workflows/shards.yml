# One suite on four runners. In your repository, write `uses: OWNER/skilljig@TAG` for `uses: ./`.
name: Shards

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      # The verdict is merge's: it sees each shard's failures, and refuses if a shard is missing.
      - uses: ./
        continue-on-error: true
        with:
          args: test --shard ${{ matrix.index }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.index }}
          path: .skilljig/runs
          include-hidden-files: true
          overwrite: true

  merge:
    needs: shard
    # A job that is skipped counts as passed, so this one runs even after a failed shard.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - uses: ./
        with:
          args: merge shards/* --html report.html --junit junit.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            report.html
            junit.xml
