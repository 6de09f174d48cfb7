"""Paths that no agent may change, in the syntax of `.gitignore`."""

from collections.abc import Callable, Iterable

PROTECTED = (
    "/.vibe",
    ".git",
    "/.github/workflows",
    "/.github/actions",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
)


def protected(more: Iterable[str]) -> Callable[[str], bool]:
    """The built-in patterns come last, so that no `!` in `more` undoes them."""
    return _matcher((*more, *PROTECTED))


def _matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Letter case is ignored, as some file systems ignore it."""
    import pathspec

    spec = pathspec.PathSpec.from_lines("gitignore", (line.casefold() for line in patterns))
    return lambda path: spec.match_file(path.casefold())
