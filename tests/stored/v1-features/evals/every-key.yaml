$schema: case.schema.json
description: Has every key, check and step, so that all of them are in the key of its saved trial.
owner: platform-team
source: a ticket
tags: [one, two]
critical: true
skills: [greet]
instructions: [fixtures/graders/made.sh, {from: fixtures/home/.claude/CLAUDE.md, to: docs/notes.md}]
plugins: [fixtures/plugin]
scaffold: none
home: fixtures/home
cwd: .
env: {REGION: eu}
files: {a.txt: "text\n"}
grader_files: [fixtures/graders]
setup: ["true"]
network: [example.invalid]
mcp:
  tracker: {tools: {get: {description: Gets., result: {a: [1, -2, 2.5, null, true, x]}, input_schema: {type: object}}}}
stubs: {gh: {stdout: none, exit: 1}}
turns: [Use every key., {prompt: Again., checks: [contains: Done]}]
append_system_prompt: Be brief.
disallow: [web]
max_turns: 9
agent: claude
only_for: [claude]
model: claude-sonnet-5-6
mode: offline
trials: 1
threshold: 1
timeout: 1m 500ms
allow_idle: true
checks:
  - {name: made, kind: behaviour, changed: made}
  - all: [matches: ^Done, similar: {text: Done., min: 0.5}, no_tools: false]
  - any:
      - tool_used: {name: shell, input: touch, min: 1, max: 3}
      - tool_order: [read, {name: shell}]
      - skill_used: greet
      - mcp_used: {server: tracker, tool: get}
      - snapshot: {path: a.txt}
      - snapshot: {command: ls}
      - judge: Was it polite?
      - judge: {question: Was it brief?, votes: 1}
  - none: [hook_blocked: true, ran: {program: git, args: [push]}, ran: {program: gh, args: ^pr, exit: 0}]
  - skill_available: greet
  - mcp_available: tracker
  - file_exists: made
  - file_contains: {path: "*.txt", exclude: [b.txt], regex: ^text}
  - only_changed: [made]
  - command: sh fixtures/graders/made.sh
  - max_cost: 1
  - max_tokens: 100000
  - max_tool_calls: 5
script:
  - skill: greet
  - skill: {about: Greets}
  - parallel: [read: a.txt, shell: ls]
  - write: {path: b.txt, content: b}
  - edit: {path: b.txt, old: b, new: c}
  - mcp: {server: tracker, tool: get, input: {id: 7}}
  - subagent: {prompt: Help., script: [say: Helped.]}
  - tool: {name: Bash, input: {command: ls}}
  - {if_context: Sign, then: [say: Q], else: [say: "No"]}
