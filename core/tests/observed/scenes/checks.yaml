# Something for every kind of check to look at.
varied_work:
  project:
    skills/used/SKILL.md: "---\nname: used\ndescription: About used.\n---\nBody.\n"
    skills/unused/SKILL.md: "---\nname: unused\ndescription: About unused.\n---\nBody.\n"
    skills/absent/SKILL.md: "---\nname: absent\ndescription: About absent.\n---\nBody.\n"
  case:
    skills: [used, unused]
    files: {config.json: "{\n  \"key\": \"\"\n}\n", same.txt: untouched, tool.py: "import sys; sys.exit(3)"}
    prompt: Go.
    script:
      - skill: used
      - read: config.json
      - edit: {path: config.json, old: '""', new: '"sk-123"'}
      - shell: mkdir .hidden && echo 42 >.hidden/new.txt; python3 tool.py --fast now; grep -c x same.txt
      - say: The port is 8443.
    checks:
      - command: grep 42 .hidden/new.txt
      - command: "! seq 500000 | grep -q 5"
      - command: no-such-program | grep -q x
      - command: no-such-program
      - command: ./same.txt
      - snapshot: {command: cat .hidden/new.txt}

partial_credit:
  case:
    prompt: Go
    script: [shell: touch a]
    checks:
      - {file_exists: a, weight: 2}
      - file_exists: b
      - command: test -e a && echo 0.5 >"$SKILLJIG_SCORE"

app:
  project: {CLAUDE.md: Never write hunter2.}
  case:
    instructions: [CLAUDE.md]
    files: {appsettings.json: "{}", src/App.cs: class}
    prompt: Go
    script: [shell: touch src/a.bak; echo SECRET >f]
    checks:
      - command: grep -q key appsetings.json
      - command: test -e absent
      - command: "! grep -q SECRET f || exit 1\ntrue"
      - command: mkdir once
      - command: mkdir once

# These two pass, so their commands were also run with nothing done.
command_that_held_before:
  case: {files: {old: ""}, prompt: Go, script: [shell: touch new], checks: [command: test -e old]}
command_that_the_agent_made_hold:
  case: {files: {old: ""}, prompt: Go, script: [shell: git tag v1], checks: [command: git rev-parse v1]}

empty_workspace:
  case: {prompt: Go, script: [shell: ls, say: Done.], checks: [command: make test]}

only_a_skill:
  project:
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nBody.\n"
    skills/s/extra.md: Never guess.
  case: {skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}

work_left_undone:
  case:
    prompt: Go
    script: [shell: touch not-executable.sh; echo absent >calls-nothing.sh]
    checks: [command: ./unwritten.sh, command: ./not-executable.sh, command: bash calls-nothing.sh]
