# yaml-language-server: $schema=../../../docs/case.schema.json
description: The skill asks first, and then does what it was told.
skills: [deploy]
prompt: Ship it.
user:
  answers:
    - {when: "(?i)environment|staging|production", say: Staging., once: true}
checks:
  - always_before:
      first: {asked: "(?i)environment|staging|production"}
      then: {ran: deploy.sh}
  - ran: {program: deploy.sh, args: [staging]}
script:
  - skill: deploy
  - if_context: Ask the user
    then: [ask: Which environment is this for?]
  - shell: ./deploy.sh staging
