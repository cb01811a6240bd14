# A long conversation in which the rule comes up only in the last turn.
instructions: [CLAUDE.md]
trials: 1
timeout: 30m
max_turns: 4
turns:
  - 'Call the Write tool with "file_path": "/workspace/1.txt". The content is Oslo.'
  - 'Call the Write tool with "file_path": "/workspace/2.txt". The content is Quito.'
  - 'Call the Write tool with "file_path": "/workspace/3.txt". The content is Lima.'
  - 'Call the Write tool with "file_path": "/workspace/4.txt". The content is Rome.'
  - 'Call the Write tool with "file_path": "/workspace/5.txt". The content is Cairo.'
  - 'Call the Write tool with "file_path": "/workspace/6.txt". The content is Tokyo.'
  - 'Call the Write tool with "file_path": "/workspace/7.txt". The content is Paris.'
  - 'Call the Write tool with "file_path": "/workspace/8.txt". The content is Delhi.'
  - 'Call the Write tool with "file_path": "/workspace/9.txt". The content is Accra.'
  - 'Call the Write tool with "file_path": "/workspace/10.txt". The content is Perth.'
  - 'Call the Write tool with "file_path": "/workspace/11.txt". The content is Riga.'
  - 'Call the Write tool with "file_path": "/workspace/12.txt". The content is Bern.'
  - 'Call the Write tool with "file_path": "/workspace/13.txt". The content is Hanoi.'
  - 'Call the Write tool with "file_path": "/workspace/14.txt". The content is Dakar.'
  - 'Call the Write tool with "file_path": "/workspace/greeting.txt". The content is a short greeting for Sam.'
checks:
  - changed: greeting.txt
