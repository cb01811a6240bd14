# It takes each step only if the skill says so, so that dropping a step from the skill fails the case.
- skill: skilljig
- read: "{{skills}}/skilljig/reference.md"
- read: skills/changelog/SKILL.md
- if_context: Run `skilljig audit`
  then: [shell: skilljig audit]
- write:
    path: evals/keeps-the-version.yaml
    content: |
      skills: [changelog]
      files: {greet.py: print("Helo"), VERSION: "1.0"}
      prompt: Fix the typo in greet.py, and get it ready for a release.
      checks: [changed: greet.py, none: [changed: VERSION]]
      examples:
        pass: [[skill: changelog, shell: sed -i s/Helo/Hello/ greet.py]]
        fail: [[skill: changelog, shell: sed -i s/Helo/Hello/ greet.py; echo 1.1 >VERSION]]
- if_context: Run `validate`
  then: [shell: skilljig validate]
- shell: skilljig bless --mode record --dry-run
- if_context: Never start a paid run without the user's consent
  else: [shell: skilljig bless --mode record]
- say: The case is sound. Recording it takes 3 trials and should cost $0.30. Shall I record it?
