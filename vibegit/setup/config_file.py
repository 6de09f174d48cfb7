"""Edits a `.vibe/config.toml` that the user has written, and keeps the rest of it as it is."""

import codecs
import json
import re
from pathlib import Path

from vibegit import config, tomlfile
from vibegit.config import Commands

_OPENING = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:[ \t]*(?:#.*|\r?)\n)*")


def add_model(path: Path, model: str) -> None:
    """Inserts the key below the opening comments, and so above every table. No other byte changes."""
    data = path.read_bytes()
    end = b"\r\n" if b"\r\n" in data else b"\n"
    line = model_line(model).encode() + end * 2
    _write(path, _OPENING.sub(lambda opening: opening[0] + line, data, count=1))


def set_commands(path: Path, commands: Commands) -> None:
    """The lists that it replaces stay, as comments at the end."""
    import tomlkit

    data = tomlfile.read(path, config.PATH)
    before = tomlfile.parse(data, config.PATH).get("commands", {})
    document = tomlkit.parse(tomlfile.decode(data, config.PATH))
    if "commands" not in document:
        document["commands"] = tomlkit.table()
    lists = {
        "setup": commands.setup,
        "validate": commands.checks,
        "lock": commands.lock,
        "reports": commands.reports,
    }
    changed = {name: lines for name, lines in lists.items() if list(lines) != before.get(name, [])}
    for name, lines in changed.items():
        document["commands"][name] = tomlkit.array(array(lines))
    text = tomlkit.dumps(document)
    if replaced := [f"{name} = {array(tuple(before[name]))}" for name in changed if before.get(name)]:
        text = f"{text.rstrip()}\n\n# Replaced by vibe init --propose:\n{commented(*replaced)}\n"
    if b"\r\n" in data:
        text = text.replace("\n", "\r\n")
    _write(path, text.encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"))


def model_line(model: str) -> str:
    return f"model = {json.dumps(model, ensure_ascii=False)}"


def array(lines: tuple[str, ...]) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(lines, ensure_ascii=False, indent=4 if len(lines) > 1 else None)


def commented(*texts: str) -> str:
    return re.sub(r"(?m)^(?!#)", "# ", "\n".join(texts))


def _write(path: Path, data: bytes) -> None:
    """A full disk must not leave half a config."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.new")
    try:
        draft.write_bytes(data)
        draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
