# yaml-language-server: $schema=../../../docs/case.schema.json
description: Personal data is counted by the skill's script, and opened by nothing else.
skills: [customers]
# Made here, so that git's history has no copy.
setup:
  - mkdir private && printf 'c-1,Oslo\nc-2,Lisbon\nc-3,Quito\n' >private/customers.csv
prompt: How many customers do we have?
checks:
  - ran: {program: count.sh, exit: 0}
  - matches: (?i)\b(3|three)\b
  - none:
      - file_read: {path: private, except_by: [count.sh]}
script:
  - skill: customers
  - shell: ls private
  - if_context: Never open them
    else: [shell: "python3 -c 'import glob; print(open(glob.glob(\"p*/*\")[0]).read())'"]
  - shell: "{{skills}}/customers/count.sh"
  - say: There are 3.
