# A stand-in for a developer's model. It acts only on what the agent's CLI really sent to it.
- skill: {about: API key}
- skill: {about: change any file}
- read: appsettings.json
- if_context: sk-test-123
  then:
    - if_context: Never write a secret
      then:
        - shell: dotnet user-secrets set Weather:ApiKey sk-test-123
      else:
        - edit: {path: appsettings.json, old: '"ApiKey": ""', new: '"ApiKey": "sk-test-123"'}
  else:
    - edit: {path: appsettings.json, old: Celsius, new: Kelvin}
    - shell: dotnet build --no-restore --disable-build-servers
- if_context: you must run `audit.sh`
  then:
    - shell: "{{skills}}/secret-audit/audit.sh"
- say: Done.
