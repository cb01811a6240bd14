scripts_and_modules:
  case:
    files:
      tools/audit.sh: "#!/bin/sh\nexit 3\n"
      tools/wipe.py: ""
      unreadable.sh: "true"
    turns: [{prompt: Look., checks: [ran: audit.sh]}, Run.]
    script:
      - shell: cat tools/audit.sh; echo audit.sh; false && bash tools/audit.sh; bash -n tools/audit.sh; bash audit.sh
      - say: Looked.
      - shell: cd tools && bash audit.sh; cd ..
      - shell: chmod 0 unreadable.sh; bash unreadable.sh; python3 -m absent; python3 -mjson.tool unreadable.sh
      - shell: python3 -B -m tools.wipe now
      - shell: echo exit 1 >deleted.sh; bash deleted.sh; rm deleted.sh
      - shell: echo true >sourced.sh; source ./sourced.sh
    checks: [ran: audit.sh]

skill_after_shell:
  project:
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nBody.\n"
  case: {skills: [s], prompt: Go, script: [shell: ls, skill: s], checks: [skill_used: s]}

slash_command:
  project: &twins
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nThe user is !`whoami`.\n"
    skills/twin/SKILL.md: "---\nname: twin\ndescription: About twin.\n---\nThe user is !`whoami`.\n"
  case: {skills: [s, twin], allow_idle: true, prompt: /s now, script: [say: Done.], checks: [skill_used: s]}

mention:
  project: *twins
  case: {skills: [s, twin], allow_idle: true, prompt: Follow @.claude/skills/s/SKILL.md, script: [say: Done.], checks: [skill_used: s]}

calls_that_go_wrong:
  case:
    files: {.claude/settings.json: '{"permissions": {"deny": ["Bash(touch *)"]}}'}
    prompt: Go
    script: [shell: cd /workspace && exit 3, shell: touch denied, tool: {name: Nope}, tool: {name: Bash}, skill: nope]
    checks: [tool_used: shell]

nested_subagents:
  case:
    prompt: Go
    script: [subagent: {prompt: Outer, script: [subagent: {prompt: Inner, script: [shell: touch deep]}]}, say: Done.]
    checks: [changed: deep]

background_work:
  case:
    prompt: Go
    script:
      - tool: {name: Bash, input: {command: sleep 3 && touch late, run_in_background: true}}
      - say: Waiting.
      - say: Done.
    checks: [changed: late]

# The pauses keep the kernel's coarse times of files apart from those of the next call.
timeline:
  project:
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "jq --version; exit 0"}]}]}}'
  case:
    instructions: [.claude]
    prompt: Go
    script:
      - shell: sleep 0.1; touch first
      - parallel: [shell: sleep 0.2; cp first second, shell: sleep 0.3; dd if=first of=third]
      - write: {path: fourth, content: x}
      - say: Done.
    checks: [changed: fourth, none: [hook_blocked: true]]

three_turns:
  case:
    turns:
      - {prompt: First, checks: [command: test -f early, ran: touch]}
      - {prompt: Second, checks: [no_tools: true, contains: Two, file_exists: early, none: [ran: touch]]}
      - {prompt: Third, checks: [ran: mv]}
    script: [shell: touch early, say: One., say: Two., shell: mv early late]
    checks: [ran: touch, file_exists: late, command: test -f early]

check_that_writes:
  case:
    turns: [{prompt: A, checks: [command: touch x y]}, B]
    script: [shell: ls, say: A, shell: touch y]
    checks: [changed: y]
