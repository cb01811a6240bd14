rules:
  - id: greets-in-french
    checks: [judge: Is the greeting in French?]
