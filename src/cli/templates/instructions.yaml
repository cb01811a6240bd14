# yaml-language-server: $schema=.schema.json
instructions: [{{file}}]

# Replace this with a request that {{file}} should steer.
prompt: Write notes.txt with one rule that you must follow in this project.

checks:
  - changed: notes.txt

# A stand-in for the model until the case has a recording. It shows that {{file}} reaches the
# model, not that a model would follow it.
script:
  - write: {path: notes.txt, content: A rule.}
  - say: Done.
