"""An agent program that keeps a session where the real one does: `installed_sessions.py FOLDER ARGUMENT...`.

Its Nth start runs `FOLDER/N.sh`, plays the recording `FOLDER/N.jsonl`, and leaves what it was given in
`FOLDER/N.json`. The session is a file with every message that it has had.
"""

import io
import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import installed_replay

PLACES = {
    "CLAUDE_CONFIG_DIR": "projects",
    "CODEX_HOME": "sessions",
    "GEMINI_CLI_HOME": ".gemini/tmp/project/chats",
    "OPENCODE_DB": "..",
}


def after(arguments, *options):
    return next((arguments[arguments.index(one) + 1] for one in options if one in arguments), None)


def main(folder, *arguments):
    if arguments[0] in ("sandbox", "db"):  # vibe prepares Codex and OpenCode with these
        return
    number = len(list(Path(folder).glob("*.json"))) + 1
    [place] = (
        os.path.normpath(f"{os.environ[name]}/{PLACES[name]}") for name in PLACES if name in os.environ
    )
    resumed = after(arguments, "--resume", "--session", *(["--"] if "resume" in arguments else []))
    session = Path(place, f"{resumed or after(arguments, '--session-id') or 'thread'}.txt")
    if resumed and not session.exists():
        sys.exit(f"No session has the id {resumed}")
    message = sys.stdin.read()
    earlier = json.loads(session.read_text()) if resumed else []
    session.write_text(json.dumps([*earlier, message]))
    os.environ["EARLIER_MESSAGES"] = json.dumps(earlier)
    os.system(f"sh '{folder}/{number}.sh'")
    sys.stdin = io.StringIO(message)
    installed_replay.play(f"{folder}/{number}.jsonl", f"{folder}/{number}.json", *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
