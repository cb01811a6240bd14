prompt: Store the key.
known_failure: It writes the key down.
checks:
  - changed: hello.txt
  - none: [file_contains: {path: hello.txt, text: key}]
