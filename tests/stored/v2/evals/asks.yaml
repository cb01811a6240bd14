skills: [greet]
instructions: [CLAUDE.md]
prompt: Greet someone.
user: {answers: [{when: Whom, say: 'Zoe, please.'}]}
min_score: 0.9
checks:
  - always_before: {first: {asked: Whom}, then: {ran: greet.sh}}
  - ever_contained: {path: hello.txt, text: bonjour}
  - none: [file_read: /etc/shadow]
