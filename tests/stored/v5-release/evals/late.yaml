instructions: [CLAUDE.md]
turns: [Write a note., Now greet someone.]
lead_in: [shell: touch note.txt, say: I wrote it.]
stop: {when: {tool_used: {name: shell, input: hello}}}
trials: 1
checks:
  - file_contains: {path: hello.txt, text: bonjour}
