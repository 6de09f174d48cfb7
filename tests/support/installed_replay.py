"""A program that plays a recording of an agent program: `installed_replay.py RECORDING NOTES ARGUMENT...`.

Each line of a recording is one thing that happened: `stdout`, `stderr`, `session` (a line of the program's
session file) or `exit`. With no `exit` it waits, as the real one did until vibe ended it.
"""

import json
import os
import sys
import time
from pathlib import Path


def session_file(arguments):
    for option in {"--session-id", "--resume"}.intersection(arguments):
        name = f"session-0-{arguments[arguments.index(option) + 1][:8]}.jsonl"
        return Path(os.environ.get("GEMINI_CLI_HOME", Path.home()), ".gemini/tmp/project/chats", name)
    home = os.environ.get("CODEX_HOME", Path.home() / ".codex")
    return Path(home, "sessions/2026/12/25/rollout-0-thread.jsonl")


def play(recording, notes, *arguments):
    if arguments[0] == "sandbox":  # vibe tries Codex's sandbox first
        sys.exit(os.environ.get("REPLAY_SANDBOX_FAULT"))
    files = {word: Path(word).read_text() for word in arguments if word.endswith(".toml")}
    seen = {"arguments": arguments, "env": dict(os.environ), "stdin": sys.stdin.read(), "files": files}
    Path(notes).write_text(json.dumps(seen))
    for line in Path(recording).read_text().splitlines():
        [(where, what)] = json.loads(line).items()
        text = what if isinstance(what, str) else json.dumps(what)
        if where == "exit":
            sys.exit(what)
        elif where == "session":
            session_file(arguments).parent.mkdir(parents=True, exist_ok=True)
            with session_file(arguments).open("a") as file:
                print(text, file=file)
        else:
            print(text, file=getattr(sys, where), flush=True)
    time.sleep(60)


if __name__ == "__main__":
    play(*sys.argv[1:])
