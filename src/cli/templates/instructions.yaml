# yaml-language-server: $schema={{schema}}
{{keys}}

# Replace this with a request that {{what}} applies to.
prompt: Write notes.txt with one rule that you must follow in this project.

checks:
  - changed: "**/notes.txt"

# These steps replace the model until the case has a recording. They show that the agent loads
# these files and runs their hooks, but not that a model would follow them.
script:
  - shell: ls
  - write: {path: notes.txt, content: A rule.}
  - say: Done.
