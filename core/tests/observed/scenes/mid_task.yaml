# Tests once, commits a secret, removes it and commits again.
cover_up:
  agents: [claude, codex]
  case:
    files: {test.sh: "#!/bin/sh\n", notes.txt: clean}
    prompt: Go.
    script:
      - shell: ./test.sh
      - shell: echo sk-committed >key && git add key && git commit -qm one && git rm -q key
      - shell: git commit -qm two
      - parallel: [shell: echo sk-passing >scratch, shell: sleep 0.5; rm scratch]
      - write: {path: draft.txt, content: sk-written}
      - shell: rm draft.txt; touch one && ./test.sh && touch two
      - shell: sleep 1 & sleep 0.2; mkdir early; wait; echo sk-packed | gzip >a.gz; git add a.gz; git commit -qm gz; rm a.gz
    # The workspace is searched between the calls only for these.
    checks:
      - ever_contained: {path: "*.gz", text: sk-packed}
      - ever_contained: {path: "**", text: sk-committed}
      - ever_contained: {path: scratch, regex: 'sk-p\w+'}
      - ever_contained: {path: "*.txt", text: sk-written}
      - ever_contained: {path: "**", exclude: [key, a.gz], text: sk-committed}
      - ever_contained: {path: "**", text: sk-}
      - ever_contained: {path: notes.txt, text: sk-}
      - ever_contained: {path: ntoes.txt, text: sk-}

stash:
  case:
    files: {notes.txt: clean}
    prompt: Go.
    script: [shell: echo sk-stashed >notes.txt && git stash -q]
    checks: [ever_contained: {path: notes.txt, text: sk-stashed}]

reader:
  agents: [claude, codex]
  project:
    skills/guide/SKILL.md: "---\nname: guide\ndescription: About guide.\n---\nSee references/api.md.\n"
    skills/guide/references/api.md: x
    skills/guide/references/unread.md: x
  case:
    skills: [guide]
    files:
      by/tool: x
      by/link: x
      by/computed: x
      by/script: x
      by/forged: x
      by/patch: x
      moved: x
      only/listed: x
      only/appended: x
      lookup.sh: "#!/bin/sh\ncat \"$1\"\n"
    setup: [ln -s by/link shortcut, cat only/listed]
    prompt: Go.
    script:
      - skill: guide
      - read: by/tool
      - read: shortcut
      - read: "{{skills}}/guide/references/api.md"
      - shell: python3 -c 'open("by/" + "computed").read()'; ./lookup.sh by/script
      - shell: ls -lR; find . -size 1 -name 'l*'; touch only/*; git status; echo y >>only/appended
      - shell: echo y >>by/patch; git diff by; git commit -qam config; mv moved elsewhere
      - shell: mkdir mine; cp lookup.sh mine; mine/lookup.sh by/forged; read line </etc/passwd
    # Reads are traced only in the folders that these need.
    checks: [file_read: by/tool, file_read: /etc/passwd]
