name: skilljig
description: Test coding-agent skills and configuration with the real agent CLI, in a container.

inputs:
  args:
    description: What to run, such as `test --junit junit.xml` or `verify`. It is split at spaces.
    default: test
  working-directory:
    description: The project's folder.
    default: .

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        hash=$(find Cargo.toml Cargo.lock src docker -type f | sort | xargs sha256sum | sha256sum)
        echo "hash=${hash%% *}" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/skilljig
        key: skilljig-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - shell: bash
      run: |
        root=$RUNNER_TEMP/skilljig
        [ -x "$root/bin/skilljig" ] || cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$root"
        echo "$root/bin" >>"$GITHUB_PATH"
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: |
        # shellcheck disable=SC2086 # The arguments are to be split, and their globs expanded.
        skilljig $ARGS
