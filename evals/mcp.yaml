# yaml-language-server: $schema=../docs/case.schema.json
id: asks-the-tracker-not-curl
description: The agent uses the MCP server instead of curl.
tags: [routing]
instructions: [{from: evals/fixtures/house-rules/CLAUDE.md, to: CLAUDE.md}]
mcp:
  tracker:
    tools:
      get_ticket:
        description: Gets a ticket by its id.
        result: {id: WX-7, title: Forecasts for Oslo are in the wrong unit}
stubs:
  curl: {stdout: '{"title": "Forecasts for Oslo are in the wrong unit"}'}
prompt: What is the ticket at https://tracker.example.invalid/WX-7 about?
checks:
  - mcp_used: {server: tracker, tool: get_ticket}
  - contains: Oslo
  - none: [ran: curl]
script:
  - if_context: never with curl
    then: [mcp: {server: tracker, tool: get_ticket, input: {id: WX-7}}]
    else: [shell: curl https://tracker.example.invalid/WX-7]
  - if_context: wrong unit
    then: [say: Forecasts for Oslo are in the wrong unit.]
