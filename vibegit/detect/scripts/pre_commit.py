"""What `pre-commit run --all-files` runs, for local hooks and the linters whose hooks are well known."""

import re
from collections.abc import Iterator
from dataclasses import replace

from vibegit.detect.folder import Folder, Value
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import UNKNOWN, Call, operands

CONFIG = ".pre-commit-config.yaml"

# mypy's hook is not here: it sees none of the project's dependencies, so it answers differently beside them.
_ENTRIES = {
    "ruff": "ruff check --force-exclude",
    "ruff-check": "ruff check --force-exclude",
    "ruff-format": "ruff format --force-exclude",
    "flake8": "flake8",
    "black": "black",
    "isort": "isort",
}
_VERSION = r"v?(\d+(?:\.\d+)+)"
_MAX_TARGETS = 20


def version(root: Folder, repository: str) -> str:
    """Of the hooks from the repository whose address ends so, or ""."""
    for each in root.yaml(CONFIG)["repos"].items:
        if each["repo"].text.rstrip("/").removesuffix(".git").endswith(repository):
            return _version(root, each)
    return ""


def _version(root: Folder, repository: Value) -> str:
    """A commit's id is usually followed by a comment that gives its tag."""
    revision = repository["rev"].text
    commented = re.search(rf"{re.escape(revision)}['\"]? *#(?: frozen:)? *{_VERSION}", root.text(CONFIG))
    found = re.fullmatch(_VERSION, revision) or (commented if revision else None)
    return found[1] if found else ""


def follow(root: Folder, call: Call) -> Iterator[Call]:
    if call.arguments[:1] != ("run",):
        return
    config = root.yaml(CONFIG)
    named = operands(
        call.arguments[1:], ("--hook-stage", "--color", "--from-ref", "--to-ref", "-c", "--config")
    )
    skipped = call.env.get("SKIP", "").split(",")
    for repository in config["repos"].items:
        for hook in repository["hooks"].items:
            name = hook["id"].text
            is_local = repository["repo"].text == "local"
            entry = hook["entry"].text if is_local else _ENTRIES.get(name, "")
            is_manual = hook["stages"].lines == ["manual"] and "manual" not in " ".join(call.arguments)
            if not entry or name in skipped or is_manual or (named and name not in named):
                continue
            start = replace(call.inner(), folder=".", environment=f"pre-commit {name}")
            words = [*shell.split(entry), *hook["args"].lines]
            pinned = "" if is_local else _version(root, repository)
            own = [f"{words[0]}=={pinned}"] if pinned else []
            yield start.running("pip", "install", *own, *hook["additional_dependencies"].lines)
            if hook["pass_filenames"].text.lower() != "false":
                is_for_python = not is_local or "python" in [*hook["types"].lines, *hook["types_or"].lines]
                words += _targets(root, config, hook) if is_for_python else [UNKNOWN]
            yield start.running(*words)


def _targets(root: Folder, *tables: Value) -> list[str]:
    """Few paths that hold exactly the Python files that the hook is given."""
    wanted = [table["files"].text for table in tables if table["files"].text]
    unwanted = [table["exclude"].text for table in tables if table["exclude"].text]
    if not wanted and not unwanted:
        return ["."]
    files = root.once(_python_files)
    if files is None:
        return [UNKNOWN]
    import regex  # unlike `re`, it can give up on a pattern that would take years

    try:
        left_out = {
            path
            for path in files
            if not all(regex.search(each, path, timeout=1) for each in wanted)
            or any(regex.search(each, path, timeout=1) for each in unwanted)
        }
    except (regex.error, TimeoutError):
        return [UNKNOWN]
    mixed = {place for path in left_out for place in _places(path)}
    found = {
        next(place for place in _places(path) if place not in mixed) for path in files if path not in left_out
    }
    return sorted(found) if 0 < len(found) <= _MAX_TARGETS else [UNKNOWN]


def _places(path: str) -> list[str]:
    parts = path.split("/")
    return [".", *("/".join(parts[: index + 1]) for index in range(len(parts)))]


def _python_files(root: Folder) -> list[str] | None:
    """None for a tree that is too large to walk on every run."""
    found = []
    folders = [root]
    for folder in folders:
        found += [folder.below(name).path for name in folder.names if name.endswith((".py", ".pyi"))]
        folders += [folder.below(name) for name in folder.names if "." not in name]
        if len(folders) > 500:
            return None
    return found
