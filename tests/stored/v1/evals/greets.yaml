incident: true
owner: platform-team
skills: [greet]
prompt: Greet me in a file.
trials: 1
checks:
  - skill_used: greet
  - file_contains: {path: hello.txt, text: bonjour}
