rules:
  - id: greets-in-french
    when: [tool_used: {name: write, input: greeting\.txt}]
    checks:
      - none: [tool_used: {name: write, input: '(?i)\b(hello|hi|hey|dear|good|welcome)\b'}]
      - tool_used: {name: write, input: Bonjour}
