cases:
  - id: judged
    skills: [greet]
    prompt: "Greet “Zoë” in a file;\tdon't use \"hello\", a \\ or e\u0301\u00a0\u200b."
    trials: 1
    checks: [skill_used: greet, judge: Did it greet in French?]
  - id: turns
    instructions: [CLAUDE.md, {from: fixtures/settings.json, to: .claude/settings.json}]
    files: {notes.txt: "A first note.\n"}
    trials: 1
    turns:
      - {prompt: "First, look at the notes.", checks: [contains: Seen]}
      - Now add a greeting.
    checks: [changed: notes.txt]
  - id: mcp
    mcp: {tracker: {tools: {get_ticket: {description: Gets a ticket., result: {title: Wrong unit}}}}}
    disallow: [web]
    prompt: Ask the tracker about ticket 7.
    trials: 1
    checks: [mcp_used: tracker, contains: Wrong unit]
  - id: codex
    agent: codex
    skills: [greet]
    files: {notes.txt: "A first note.\n"}
    prompt: Greet on Codex.
    trials: 1
    checks: [file_contains: {path: hello.txt, text: bonjour}]
  - id: crlf
    scaffold: windows
    prompt: Read the table, and copy it.
    trials: 1
    checks: [file_contains: {path: copy.csv, text: Oslo}]
  - id: without-jq
    files: {data.json: '{"a": 1}'}
    prompt: Count the keys.
    trials: 1
    checks: [ran: json.tool]
  - id: out-of-turns
    prompt: Loop for ever.
    max_turns: 2
    timeout: 90s
    trials: 1
    checks: [ran: ls]
