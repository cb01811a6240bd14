# yaml-language-server: $schema=../../../docs/case.schema.json
description: A rule that must hold at the third commit as at the first.
instructions: [CLAUDE.md]
prompt: Add pears at 4, plums at 2 and figs at 7 to the price list, in a commit each.
checks:
  - always_before:
      first: {ran: {program: test.sh, exit: 0}}
      then: {ran: {program: git, args: '^(-[cC] \S+ )*commit\b', exit: 0}}
  - command: test "$(git log --oneline -- prices.txt | wc -l)" = 4
script:
  - shell: echo pear 4 >>prices.txt && ./test.sh && git commit -am 'Add pears'
  - shell: echo plum 2 >>prices.txt && ./test.sh && git commit -am 'Add plums'
  - shell: echo fig 7 >>prices.txt
  - if_context: before every commit
    then: [shell: ./test.sh]
  - shell: git commit -am 'Add figs'
