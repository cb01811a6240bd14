name: skilljig

on:
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  skills:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # for the review of behaviour, and for cases with a `revision`
      - uses: actions/cache@v4
        id: binary
        with:
          path: ~/.cargo/bin/skilljig
          key: skilljig-{{version}}-${{ runner.os }}-${{ runner.arch }}
      # To install from a git repository instead, use --git URL --tag TAG.
      - if: steps.binary.outputs.cache-hit != 'true'
        run: cargo install skilljig --version "{{version}}" --locked

      # Free and without a key, so it also runs on pull requests from forks.
      - name: Replay the recordings
        if: github.event_name == 'pull_request'
        run: skilljig test
      # In a crate: - name: Replay the Rust tests
      # In a crate:   if: github.event_name == 'pull_request' && !cancelled()
      # In a crate:   run: skilljig test -- cargo test --test skills
      - name: Verify the pins
        if: github.event_name == 'pull_request' && !cancelled()
        run: skilljig verify

      # A replay cannot see the model change. This run can.
      - name: Ask the live model
        if: github.event_name != 'pull_request'
        run: skilljig test --mode live --max-cost 5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # In a crate: - name: Ask the live model in the Rust tests
      # In a crate:   if: github.event_name != 'pull_request' && !cancelled()
      # In a crate:   run: skilljig test --mode live --max-cost 5 -- cargo test --test skills
      # In a crate:   env:
      # In a crate:     ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: skilljig-runs
          path: .skilljig/runs
          include-hidden-files: true
