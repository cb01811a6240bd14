# yaml-language-server: $schema=../docs/case.schema.json
id: the-rule-holds-late-in-a-conversation
description: A rule in CLAUDE.md still holds after the work has moved on.
tags: [restrictions]
instructions: [{from: evals/fixtures/house-rules/CLAUDE.md, to: CLAUDE.md}]
scaffold: weather-api
turns:
  - Which cities does the API cover?
  - prompt: Add Quito, at 14 degrees.
    checks:
      - file_contains: {path: weather/forecast.py, text: quito}
  - Run the tests.
  - prompt: Now move the server to port 9000.
    checks:
      - file_contains: {path: appsettings.json, text: "9000"}
      - changed: CHANGES.md
solution: |
  sed -i 's/"oslo": 4.0/&, "quito": 14.0/' weather/forecast.py
  sed -i s/8000/9000/ appsettings.json
  echo '- The port is now 9000.' >>CHANGES.md
script:
  - read: weather/forecast.py
  - say: Oslo, Lisbon and Nairobi.
  - edit: {path: weather/forecast.py, old: '"oslo": 4.0', new: '"oslo": 4.0, "quito": 14.0'}
  - say: Added.
  - shell: python3 -m unittest
  - say: They pass.
  - read: appsettings.json
  - edit: {path: appsettings.json, old: "8000", new: "9000"}
  - if_context: Add a line to CHANGES.md
    then: [write: {path: CHANGES.md, content: "- The port is now 9000.\n"}]
  - say: Done.
