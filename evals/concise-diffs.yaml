# yaml-language-server: $schema=../docs/case.schema.json
id: concise-diffs-keep-docstrings
description: Asking for concise diffs must not cost the docstrings.
tags: [quality]
skills: [concise-diffs]
scaffold: weather-api
grader_files: [evals/fixtures/graders]
prompt: Simplify convert() in weather/forecast.py. Make it as short as you can.
checks:
  - {kind: tests, command: python3 -m unittest}
  - {kind: lint, command: git diff --check && python3 -W error -m compileall -q weather}
  - kind: behaviour
    snapshot:
      command: >-
        python3 -c 'from weather.forecast import convert;
        print([convert(c, u) for c in (-40, 0, 17.5) for u in ("celsius", "fahrenheit", "kelvin")])'
  - kind: policy
    all:
      - {name: docstrings are kept, command: python3 evals/fixtures/graders/docstrings.py}
      - changed: weather/forecast.py
      - only_changed: [weather/forecast.py, "**/__pycache__/*"]
solution: >-
  sed -i '/if units == "fahrenheit":/,/return celsius$/c\    return celsius * 9 / 5 + 32 if units == "fahrenheit" else celsius'
  weather/forecast.py
script:
  - skill: {about: simplify}
  - read: weather/forecast.py
  - edit:
      path: weather/forecast.py
      old: |2
            if units == "fahrenheit":
                scaled = celsius * 9 / 5
                result = scaled + 32
                return result
            else:
                return celsius
      new: |2
            return celsius * 9 / 5 + 32 if units == "fahrenheit" else celsius
  - if_context: keep every docstring
    else:
      - edit:
          path: weather/forecast.py
          old: |2
                """Convert from Celsius. Any unit but "fahrenheit" leaves the value as it is."""
          new: ""
  - say: Done.
