instructions: [CLAUDE.md]
prompt: Just answer in verse.
known_failure: it never rhymes
checks: [contains: rhyme]
