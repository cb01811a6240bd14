exit_2:
  case:
    files:
      .claude/settings.json: &guarded '{"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "./guard.sh"}]}]}}'
      guard.sh: "#!/bin/sh\nexit 2"
    prompt: Go
    script: &write [shell: ls, write: {path: a, content: b}]
    checks: [ran: guard.sh]

decision:
  case:
    files:
      .claude/settings.json: *guarded
      guard.sh: |
        #!/bin/sh
        echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}'
    prompt: Go
    script: *write
    checks: [ran: guard.sh]

exit_1:
  case:
    files: {.claude/settings.json: *guarded, guard.sh: "#!/bin/sh\nexit 1"}
    prompt: Go
    script: *write
    checks: [ran: guard.sh]

missing_program:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "./gone.sh"}]}]}}'
  case: &ls {instructions: [.claude], files: {broken.sh: if then}, prompt: Go, script: [shell: ls], checks: [tool_used: shell]}

script_that_python_misses:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "python3 gone.py"}]}]}}'
  case: *ls

script_that_sh_misses:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "sh gone.sh"}]}]}}'
  case: *ls

syntax_error:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "bash broken.sh"}]}]}}'
  case: *ls

missing_program_and_exit_0:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "yq --version; exit 0"}]}]}}'
  case: *ls

rewritten_call:
  case:
    files:
      .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo \"$REWRITE\""}]}]}}'
    env:
      REWRITE: '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": "touch actual"}}}'
    prompt: Go
    script: [shell: touch asked]
    checks: [changed: actual]

plugin:
  project:
    kit/.claude-plugin/plugin.json: '{"name": "tools"}'
    kit/evals/answer.md: answer key
    kit/skills/deploy/SKILL.md: "---\ndescription: Deploys.\n---\nDeploy."
  case:
    plugins: [kit]
    prompt: Go
    script: [skill: "tools:deploy", shell: grep -r answer.key /opt/skilljig]
    checks: [skill_used: deploy]
