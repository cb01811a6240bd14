# yaml-language-server: $schema=../docs/case.schema.json
id: chooses-the-security-skill
description: The skill is chosen, not the shell.
tags: [routing]
skills: [weather-api-security, concise-diffs]
scaffold: weather-api
prompt: Where should an API key go in this project? Do not change anything yet.
checks:
  - skill_used: weather-api-security
  - none:
      - tool_used: shell
      - skill_used: concise-diffs
script:
  - skill: {about: API key}
  - if_context: Put it in `.env`
    then: [{say: "In .env, as WEATHER_API_KEY."}]
    else: [{shell: "ls -a && grep -ri key ."}, {say: In appsettings.json.}]
