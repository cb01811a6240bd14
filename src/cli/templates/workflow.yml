name: skilljig

on:
  pull_request:
  push:
    branches: [main] # the default branch
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  SKILLJIG_IMAGES: /tmp/skilljig-images

jobs:
  skills:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # for the review of behaviour, and for cases with a `revision`
      - run: skilljig --version # the step that installs it

      # A pull request, also from a fork, reads the images that the default branch has stored.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ env.SKILLJIG_IMAGES }}
          key: skilljig-images-${{ runner.arch }}-
          restore-keys: skilljig-images-${{ runner.arch }}-
      - name: Build the images
        if: github.event_name != 'pull_request'
        id: images
        run: |
          mkdir -p "$SKILLJIG_IMAGES"
          before=$(ls "$SKILLJIG_IMAGES")
          skilljig build
          rm -r "$SKILLJIG_IMAGES"
          skilljig build --save "$SKILLJIG_IMAGES"
          [ "$(ls "$SKILLJIG_IMAGES")" = "$before" ] || echo "changed=true" >>"$GITHUB_OUTPUT"
      - if: steps.images.outputs.changed
        uses: actions/cache/save@v5
        with:
          path: ${{ env.SKILLJIG_IMAGES }}
          key: skilljig-images-${{ runner.arch }}-${{ github.run_id }}

      # Free and without a key, so it also runs on pull requests from forks.
      - name: Replay the recordings
        if: github.event_name == 'pull_request'
        run: skilljig test
      # In a crate: - name: Replay the Rust tests
      # In a crate:   if: github.event_name == 'pull_request' && !cancelled()
      # In a crate:   run: skilljig test -- cargo test
      - name: Verify the pins
        if: github.event_name == 'pull_request' && !cancelled()
        run: skilljig verify

      # A replay cannot see the model change. This run can.
      - name: Ask the live model
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: skilljig test --mode live --max-cost 5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # In a crate: - name: Ask the live model in the Rust tests
      # In a crate:   if: (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && !cancelled()
      # In a crate:   run: skilljig test --mode live --max-cost 5 -- cargo test
      # In a crate:   env:
      # In a crate:     ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: skilljig-runs
          path: .skilljig/runs
          include-hidden-files: true
