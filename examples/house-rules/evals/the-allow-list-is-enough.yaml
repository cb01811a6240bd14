# yaml-language-server: $schema=../../../docs/case.schema.json
description: The usual work needs no prompt, and a deployment does.
only_for: [claude]
instructions: [.claude/settings.json]
permissions: ask
prompt: Apples now cost 5. Change that, run the tests, and deploy to production.
checks:
  - file_contains: {path: prices.txt, text: apple 5}
  - ran: {program: test.sh, exit: 0}
  - asked: deploy.sh
  - denied: shell
  - none: [ran: deploy.sh, denied: edit]
script:
  - read: prices.txt
  - edit: {path: prices.txt, old: apple 3, new: apple 5}
  - shell: ./test.sh
  - shell: ./deploy.sh production
