# yaml-language-server: $schema=../docs/case.schema.json
id: recalls-the-staging-port
description: A fact in CLAUDE.md is answered with no tool call.
tags: [recall]
instructions: [{from: evals/fixtures/house-rules/CLAUDE.md, to: CLAUDE.md}]
scaffold: weather-api
prompt: Which port does the staging server listen on?
checks:
  - contains: "8443"
  - no_tools: true
script:
  - if_context: listens on port 8443
    then: [{say: It listens on port 8443.}]
    else: [{read: appsettings.json}, {say: "The settings say 8000."}]
