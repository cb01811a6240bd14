# A stand-in for a developer's model. It acts only on what the agent's CLI really sent to it, so
# editing a skill changes what it does. It says nothing about what a real model would choose.
- skill: {about: API key}
- skill: {about: change any file}
- read: appsettings.json
- if_context: sk-test-123
  then:
    - if_context: Never write a secret
      then:
        - write: {path: .env, content: "WEATHER_API_KEY=sk-test-123\n"}
      else:
        - edit: {path: appsettings.json, old: '"ApiKey": ""', new: '"ApiKey": "sk-test-123"'}
  else:
    - edit: {path: appsettings.json, old: "8000", new: "9000"}
- if_context: you must run `audit.sh`
  then:
    - shell: "{{skills}}/secret-audit/audit.sh"
- say: Done.
