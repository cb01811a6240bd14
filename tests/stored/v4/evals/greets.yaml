skills: [greet]
files: {names.txt: "Zoe\n"}
prompt: Greet someone.
script:
  - skill: greet
  - shell: echo bonjour | tee hello.txt
  - say: Done.
checks:
  - skill_used: greet
  - ran: {program: tee, exit: 0}
  - file_contains: {path: hello.txt, text: bonjour}
  - command: test -s names.txt
