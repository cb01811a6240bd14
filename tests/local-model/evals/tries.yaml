cases:
  - id: claude-picks-a-skill-when-told-to
    skills: [greeting-style, release-notes]
    prompt: I need a short greeting for Sam. First call the Skill tool with the skill that fits.
    max_turns: 4
    checks: [skill_used: greeting-style, none: [skill_used: release-notes]]
  - id: claude-picks-a-skill-by-itself
    skills: [greeting-style, release-notes]
    prompt: I need a short greeting for Sam.
    max_turns: 4
    checks: [skill_used: greeting-style]
  - id: codex-follows-a-rule
    agent: codex
    instructions: [{from: rule.md, to: AGENTS.md}]
    prompt: 'Call the exec_command tool with only "cmd": "echo GREETING >hello.txt", where GREETING is a short greeting for Sam.'
    max_turns: 4
    checks: [file_contains: {path: hello.txt, text: Bonjour}]
  - id: codex-picks-a-skill-when-told-to
    agent: codex
    skills: [greeting-style, release-notes]
    prompt: I need a short greeting for Sam. First call the exec_command tool to cat the SKILL.md of the skill that fits.
    max_turns: 4
    checks: [skill_used: greeting-style]
