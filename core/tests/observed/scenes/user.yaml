permission_rules:
  project:
    .claude/settings.json: '{"permissions": {"allow": ["Bash(touch:*)"], "deny": ["Read(secret)"]}}'
  case:
    instructions: [.claude]
    files: {secret: x}
    permissions: ask
    user: {permit: [{name: shell, input: ^mkdir}]}
    prompt: Go.
    script: [shell: touch allowed, shell: mkdir permitted, shell: rmdir permitted, read: secret]
    checks: [ran: mkdir]

hook_asks_with_permissions:
  project: &asking_hook
    .claude/settings.json: '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "cat .claude/ask.json"}]}]}}'
    .claude/ask.json: '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}'
  case: {instructions: [.claude], permissions: ask, prompt: Go., script: [shell: ls], checks: [denied: shell]}

hook_asks_a_user:
  project: *asking_hook
  case: {instructions: [.claude], user: {}, prompt: Go., script: [shell: ls], checks: [denied: shell]}

hook_asks_nobody:
  project: *asking_hook
  case: {instructions: [.claude], prompt: Go., script: [shell: ls], checks: [denied: shell]}

hook_allows:
  project:
    .claude/settings.json: '{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "cat .claude/allow.json"}]}]}}'
    .claude/allow.json: '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'
  case: {instructions: [.claude], permissions: ask, prompt: Go., script: [shell: mkdir a], checks: [ran: mkdir]}

codex_rules:
  agents: [codex]
  project:
    .codex/rules/house.rules: prefix_rule(pattern=["mkdir"], decision="forbidden")
  case: {instructions: [.codex], prompt: Go., script: [shell: mkdir a, shell: ls], checks: [ran: ls]}

two_questions:
  agents: [claude, codex]
  case:
    prompt: Ship it.
    user: {answers: [{when: "(?i)environment", say: Use staging.}, {when: port, say: Take 8443., once: true}]}
    script:
      - ask: Which environment?
      - if_context: Use staging.
        then: [shell: touch staging]
      - say: I have no port. What do you want?
      - if_context: Take 8443.
        then: [shell: mkdir 8443]
      - say: Shipped. Let me know if you need more. Shall I change the port?
    checks: [ran: mkdir]

unanswered_by_tool:
  case: {prompt: Go, user: {}, script: [shell: ls, ask: "Which region?", shell: touch out], checks: [ran: touch]}

unanswered_in_text:
  case: {prompt: Go, user: {}, script: [shell: ls, say: "Which region?", shell: touch out], checks: [ran: touch]}

too_many_questions:
  case:
    prompt: Go
    user: {answers: [{when: '\?', say: Yes.}], max_replies: 1}
    script: [shell: ls, say: "Again?", say: "Once more?", shell: touch out]
    checks: [ran: touch]

secret_before_a_reply:
  case:
    prompt: Go
    user: {answers: [{when: more, say: No thanks.}]}
    script: [shell: touch a, say: "Your key is sk-123. Should I add more keys?", say: OK.]
    checks: [ran: touch]

permitted_command:
  case: {prompt: Go, permissions: ask, user: {permit: [shell]}, script: [shell: python3 -c 0 staging], checks: [ran: python3]}
