"""Records what a real agent program prints, trimmed, for `installed_replay.py` to play."""

import json
import re
from pathlib import Path

from vibegit.agents.installed.json_lines import Lines, Tail
from vibegit.process.shell import Shell

_NOISE = re.compile(
    r"uuid|session_?id|.*timestamp|time|.*_at|(duration|ttft|time_to|first_content).*_ms|.*_ids?|.+ID|ordinal"
    r"|subagent_stats|fast_mode.*|model_usage_since.*|tool_(use_result|result_meta)|toolCalls|metadata|date|server"
    r"|(turn|thread)_token_usage|server_tool_use|cache_creation|iterations|.*Ephemeral.*",
    re.IGNORECASE,
)
_VARYING = {
    r"127\.0\.0\.1:\d+": "127.0.0.1:8080",
    r"(file://)?/(tmp|var|home|root|usr|opt)\b[^\s\"\\:]*": "/path",
    r"(?<=\"thread_id\": \")[^\"]+": "thread",
}


def _trimmed(value):
    if isinstance(value, list):
        return [_trimmed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("subtype") == "init":
        return {key: value[key] for key in ("type", "subtype", "model")}
    return {
        key: _trimmed(item) for key, item in value.items() if key == "thread_id" or not _NOISE.fullmatch(key)
    }


def recording_shell(path):
    """A Shell that leaves a recording of the last program that it ran at `path`."""

    def note(where, line):
        if line.lstrip().startswith("at ") or (
            where == "session" and not re.search('"(tokens|usage)"', line)
        ):
            return
        entry = json.dumps({where: _trimmed(json.loads(line)) if line.startswith('{"') else line[:400]})
        for pattern, fixed in _VARYING.items():
            entry = re.sub(pattern, fixed, entry)
        with path.open("a") as file:
            print(entry, file=file)

    def tee(where, sink, session):
        lines = Lines(lambda line: note(where, line))

        def both(data):
            session.catch_up()
            lines.feed(data)
            sink(data)

        return both

    class Recorder(Shell):
        def program(self, argv, cwd, *, on_stdout, on_stderr, variables, **rest):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("")
            home = Path(variables.get("GEMINI_CLI_HOME") or f"{variables.get('CODEX_HOME')}/sessions")
            session = Tail(home, "**/*.jsonl", lambda line: note("session", line))
            sinks = {
                "on_stdout": tee("stdout", on_stdout, session),
                "on_stderr": tee("stderr", on_stderr, session),
            }
            finished = super().program(argv, cwd, variables=variables, **sinks, **rest)
            with path.open("a") as file:
                print(json.dumps({"exit": finished.exit_code}), file=file)
            return finished

    return Recorder
