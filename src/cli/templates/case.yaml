# yaml-language-server: $schema={{schema}}
{{subject}}

# Replace this with a request that the skill should handle, without naming the skill.
prompt: {{prompt}}

# Add checks for what the skill should make the agent do: file_contains, ran, command, none, …
checks:
  - skill_used: {{name}}

# These steps replace the model until the case has a recording. They show that the skill loads,
# but not that a model would choose or follow it.
script:
  - {{step}}
  - say: Done.
