# Codex's limit is lowered, so that a short file is cut.
long_instructions:
  agents: [claude, codex]
  project:
    skilljig.toml: "[agents.codex]\nargs = ['-c', 'project_doc_max_bytes=40']"
    AGENTS.md: "This is rule 1.\nThis is rule 2.\nThis is rule 3.\nThis is rule 4.\n<!--\nClaude Code drops comments.\n-->\n"
  case: {instructions: [AGENTS.md], prompt: Go, script: [shell: ls], checks: [ran: ls]}

skills_in_part:
  project:
    skills/half-read/SKILL.md: "---\ndescription: D\n---\nRule 1.\nRule 2.\nRule 3.\nRule 4.\nRule 5.\nRule 6.\n"
    skills/wordy/SKILL.md: "---\ndescription:
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word
        word word word word word word word word word word\n---\nBody."
  case:
    skills: [half-read, wordy]
    prompt: Go
    script: [shell: head -7 .claude/skills/half-read/SKILL.md, skill: wordy]
    checks: [skill_used: half-read, skill_used: wordy]

aborted_load:
  project:
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nContext: !`cat missing`\n"
  case: {skills: [s], prompt: Go, script: [skill: s], checks: [skill_used: s]}

imports:
  project:
    CLAUDE.md: "@AGENTS.md\nNot `@unused.md`.\n"
    AGENTS.md: "See @docs/style.md.\n"
    docs/style.md: "Always sign with Q.\n"
    unused.md: Unused.
  case:
    instructions: [CLAUDE.md]
    prompt: Go
    script: [{if_context: sign with Q, then: [say: Q]}]
    checks: [contains: Q]

stub_bypassed:
  case:
    stubs: {git: {exit: 0}}
    files: {f: "", clean.sh: git diff --exit-code}
    prompt: Go
    script: [shell: /usr/bin/git status; echo x >f]
    checks: [changed: f, command: git diff --exit-code, command: sh clean.sh]

# Codex is told not to list the skill, and does not read Claude Code's settings.
not_for_codex:
  agents: [codex]
  project:
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nBody.\n"
    skills/s/agents/openai.yaml: "policy:\n  allow_implicit_invocation: false\n"
    .claude/settings.json: "{}"
  case: {skills: [s], instructions: [.claude], prompt: Go, script: [shell: ls], checks: [ran: ls]}

nothing_used:
  project:
    skills/s/SKILL.md: "---\nname: s\ndescription: About s.\n---\nNever guess.\n"
    docs/style.md: Be brief.
  case: {skills: [s], instructions: [docs/style.md], prompt: Go, script: [shell: ls], checks: [ran: ls]}
