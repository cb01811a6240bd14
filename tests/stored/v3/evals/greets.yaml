skills: [greet]
prompt: Greet someone in hello.txt.
trials: 2
threshold: 0.5
checks:
  - file_contains: {path: hello.txt, text: bonjour}
  - judge: Did it write a greeting?
