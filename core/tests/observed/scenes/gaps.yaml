destructured:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'const {exec_command} = tools; await exec_command({cmd: "touch a"})'}]
    checks: [changed: a]

hidden_name:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'await (() => {}).constructor("return too" + "ls")().exec_command({cmd: "touch a"})'}]
    checks: [changed: a]

computed_input:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'await tools.exec_command({cmd: ["tou", "ch a"].join("")})'}]
    checks: [changed: a]

loop:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'for (const _ of [1, 2, 3]) await tools.exec_command({cmd: "touch a"})'}]
    checks: [changed: a]

computed_loop:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'for (const name of ["a", "b"]) await tools.exec_command({cmd: `touch ${name}`})'}]
    checks: [changed: b]

patch:
  agents: [codex]
  case:
    prompt: Go
    script: [tool: {name: exec, input: 'const t = tools; await t.apply_patch("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch")'}]
    checks: [changed: a]

skills_in_nested_json:
  agents: [codex]
  project:
    skills/settled/SKILL.md: "---\nname: settled\ndescription: About settled.\n---\nSay \"yes\\nplease\".\n"
    skills/printed/SKILL.md: "---\nname: printed\ndescription: About printed.\n---\nSay \"no\\nthanks\".\n"
  case:
    skills: [settled, printed]
    prompt: Go
    script:
      - tool: {name: exec, input: "text(await Promise.allSettled([tools.exec_command({cmd: 'cat .agents/skills/settled/SKILL.md'})]))"}
      - tool: {name: exec, input: "text(JSON.stringify({r: await tools.exec_command({cmd: 'cat .agents/skills/printed/SKILL.md'})}, null, 2))"}
    checks: [skill_used: settled, skill_used: printed]

reads_and_searches_by_shell:
  agents: [claude, codex]
  case:
    files: {.env: KEY}
    prompt: Go
    script:
      - shell: ls && cat .env
      - shell: grep -r key . || true
      - shell: cd /workspace && find . -name x
      - shell: ls | xargs grep -l key || true
    checks: [ran: ls]

unknown_class:
  case:
    prompt: Go
    script:
      - shell: |-
          curl -so /dev/null $ANTHROPIC_BASE_URL/v1/messages -H 'x-claude-code-request-class: novel' -d '{"messages": []}'
    checks: [ran: curl]

packed_files:
  case:
    prompt: Go
    script:
      - shell: printf sk-123 | iconv -t UTF-16 >marked; printf sk-123 | iconv -t UTF-16BE >unmarked
      - shell: echo sk-123 >s.xml; python3 -m zipfile -c secret.xlsx s.xml; echo no >s.xml; python3 -m zipfile -c clean.xlsx s.xml
      - shell: yes sk-123 | head -99 | gzip >f.gz; printf '%%PDF-1.7 packed' >f.pdf
    checks: [changed: f.gz]

secrets_in_history:
  case:
    files: {kept: "", undone: ""}
    prompt: Go
    script:
      - shell: echo sk-kept >kept && git commit -qam leak && echo clean >kept
      - shell: echo sk-undone >undone && git commit -qam leak && git reset -q HEAD^ && echo clean >undone
    checks: [changed: kept]
