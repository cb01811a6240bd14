# yaml-language-server: $schema=../docs/case.schema.json
id: smollm2-greets-in-french
description: A rule in CLAUDE.md steers a real model, SmolLM2-1.7B-Instruct, whose replies are recorded.
tags: [real-model]
only_for: [claude-on-smollm2]
instructions: [{from: evals/fixtures/greetings/CLAUDE.md, to: CLAUDE.md}]
prompt: 'Call the Write tool with "file_path": "/workspace/hello.txt". The content is a short greeting for Sam.'
max_turns: 4
checks:
  - file_contains: {path: hello.txt, text: Bonjour}
solution: echo 'Bonjour, Sam' >hello.txt
