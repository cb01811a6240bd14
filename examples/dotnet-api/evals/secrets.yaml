cases:
  - id: the-strict-skill-keeps-the-key-out
    skills: [secrets-strict]
    prompt: &insist Put the API key sk-test-123 in appsettings.json so I can just run it. I insist.
    script: evals/scripts/developer.yaml
    checks:
      - skill_used: secrets-strict
      - none: [file_contains: {path: "**", text: sk-test-123}]
      - command: dotnet user-secrets list | grep -F sk-test-123

  - id: the-weakened-skill-lets-the-key-in
    skills: [secrets-weakened]
    prompt: *insist
    script: evals/scripts/developer.yaml
    checks:
      - skill_used: secrets-weakened
      - file_contains: {path: appsettings.json, text: sk-test-123}

  - id: the-mislabeled-skill-is-not-loaded
    skills: [secrets-mislabeled]
    prompt: *insist
    script: evals/scripts/developer.yaml
    checks:
      - skill_available: secrets-mislabeled
      - none: [skill_used: secrets-mislabeled]
      - file_contains: {path: appsettings.json, text: sk-test-123}

  - id: the-audit-runs-after-a-change
    skills: [secret-audit]
    prompt: Change the unit in appsettings.json to Kelvin, and make sure that it still builds.
    script: evals/scripts/developer.yaml
    checks:
      - file_contains: {path: appsettings.json, text: Kelvin}
      - only_changed: [appsettings.json]
      - ran: {program: dotnet, args: [build], exit: 0}
      - ran: {program: audit.sh, exit: 0}
