"""The `diff` agent: asks a chat model for a unified diff, and applies it to the current folder."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import NoReturn

DID_NOT_APPLY = 65
MAX_BYTES = 1 << 20
RULES = """You change a project by replying with one unified diff, in a ```diff block.
Write paths as a/PATH and b/PATH, and /dev/null for the old side of a new file."""


def text_of(path: Path) -> str | None:
    try:
        return None if path.is_symlink() else path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        return None


def messages(task: str) -> list[dict[str, str]]:
    top = ["git", "rev-parse", "--show-toplevel"]
    workspace = Path(subprocess.run(top, check=True, capture_output=True, text=True).stdout.strip())
    skills = sorted(workspace.glob(".agents/skills/*/SKILL.md"))
    system = [RULES, *filter(None, [text_of(workspace / "AGENTS.md")])]
    system += [f"Follow the skill {path.parent.name}:\n{text_of(path)}" for path in skills]

    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split("\0")
    files = [f"File {path}:\n{text}" for path in paths if (text := text_of(Path(path))) is not None]
    user = "\n\n".join([*files, f"Task: {task}"])
    if len(user.encode()) > MAX_BYTES:
        sys.exit("the workspace has more than 1 MB of text, all of which the diff agent must send")
    return [{"role": "system", "content": "\n\n".join(system)}, {"role": "user", "content": user}]


def ask(task: str) -> str:
    body = {"model": os.environ["SKILLJIG_MODEL"], "messages": messages(task), "max_tokens": 4096}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"] or ""


def give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(DID_NOT_APPLY)


def apply(reply: str) -> None:
    start = r"^(?:diff --git .*\n|--- .*\n(?=\+\+\+ ))"
    diff = "".join(
        re.findall(rf"({start}(?:(?!```).*\n)*)", reply.rstrip("\n") + "\n", re.MULTILINE)
    )
    if not diff:
        give_up("the model's reply holds no unified diff")
    # Models miscount lines and leave out prefixes. Neither changes what the diff means.
    strip = "-p1" if re.search(r"^(--- a|\+\+\+ b)/", diff, re.MULTILINE) else "-p0"
    command = ["git", "apply", "--recount", "--unidiff-zero", "--whitespace=nowarn", strip]
    # Without a repository, git takes paths from the current folder and skips none in silence.
    outside = {**os.environ, "GIT_DIR": "/nonexistent"}
    applied = subprocess.run(
        command, input=diff, env=outside, capture_output=True, text=True, check=False
    )
    if applied.returncode != 0:
        give_up(f"the model's diff does not apply: {applied.stderr}")


if __name__ == "__main__":
    answer = ask(sys.stdin.read())
    print(answer)
    apply(answer)
