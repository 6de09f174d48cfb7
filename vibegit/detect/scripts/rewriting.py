"""Which programs change source files, and the options that make them only check."""

import re

from vibegit.detect.scripts.call import Call

_WRITES = re.compile(
    r"--(?:fix|fix-only|write|apply|apply-unsafe|unsafe-fixes|in-place|auto-?correct(?:-all)?|write-changes"
    r"|update-?snapshots?|snapshot-update|test-update-snapshots|force-regen|regen-all|bless|add-noqa)"
    r"(?:=(?!false|none).*)?|--inline-snapshot=.*(?:fix|create|update|trim).*",
    re.IGNORECASE,
)
_SHORT_WRITES = {
    **dict.fromkeys(("jest", "vitest", "ava", "playwright", "react-scripts"), "-u|--update"),
    **dict.fromkeys(("prettier", "gofmt", "gofumpt", "goimports", "shfmt", "codespell", "typos"), "-w"),
    **dict.fromkeys(("clang-format", "autopep8", "yapf", "autoflake", "docformatter"), "-r?ir?"),
    **dict.fromkeys(("sed", "perl"), r"-[Enprw0]*i.*"),
    **dict.fromkeys(("rubocop", "standardrb"), "-[aAx]"),
    "remark": "-[a-z]*o[a-z]*|--output",
    "go": "-update",
    "mvn": "spotless:apply|.*:format",
    "mvnw": "spotless:apply|.*:format",
    "gradle": ".*(?:spotlessApply|ktlintFormat)",
    "gradlew": ".*(?:spotlessApply|ktlintFormat)",
}
# They write unless told not to. The value is the option that tells them, if there is one.
_FORMATTERS = {
    "black": "--check",
    "blue": "--check",
    "isort": "--check-only",
    "ruff format": "--check",
    "cargo fmt": "--check",
    "rustfmt": "--check",
    "deno fmt": "--check",
    "oxfmt": "--check",
    "mdformat": "--check",
    "taplo fmt": "--check",
    "sort-package-json": "--check",
    "pyproject-fmt": "--check",
    "dprint fmt": "",
    "cargo fix": "",
    "go fmt": "",
    "go fix": "",
    "pyupgrade": "",
    "lint-staged": "",
    "pretty-quick": "--check",
    "doctoc": "",
    "gts fix": "",
    "pre-commit run": "",
    "prek run": "",
}
_ONLY_CHECKS = {"--check", "--check-only", "--diff", "--dry-run", "--list-different", "--version"}
_SETS_UPDATE = re.compile(r"(?:\w+_)?(?:UPDATE_(?:SNAP\w*|EXPECT|GOLDEN)|SNAP\w*_UPDATE|TAP_SNAPSHOT)")


def rewrites(call: Call) -> bool:
    """Of the call itself, whatever the scripts that it starts do."""
    if any(
        _SETS_UPDATE.fullmatch(name) and value not in ("", "0", "false") for name, value in call.env.items()
    ):
        return True
    if any(_is_write_option(call, word) for word in call.arguments):
        return True
    checks = _ONLY_CHECKS.intersection(call.arguments) or (call.program == "isort" and "-c" in call.arguments)
    return _formatter(call) in _FORMATTERS and not checks


def checking_form(call: Call) -> Call | None:
    """The same call, made to report what it would have changed. None if the program has no such mode."""
    if not rewrites(call):
        return call
    kept = [word for word in call.arguments if not _is_write_option(call, word)]
    option = "--check" if call.program == "prettier" else _FORMATTERS.get(_formatter(call))
    is_linter = re.search(r"lint|^(?:ruff|biome|xo|standard|rubocop|jest|vitest|ava|pytest)$", call.program)
    if option == "" or not (option or is_linter):
        return None
    if option and not _ONLY_CHECKS.intersection(kept):
        kept.append(option)
    found = call.running(*call.words[: len(call.launcher) + 1], *kept)
    return None if rewrites(found) else found


def _formatter(call: Call) -> str:
    return call.program if call.program in _FORMATTERS else " ".join(call.command[:2])


def _is_write_option(call: Call, word: str) -> bool:
    # Only remark and its relatives have `--frail`, and they are often started by the path of a script.
    short = _SHORT_WRITES.get("remark" if "--frail" in call.arguments else call.program)
    return bool(_WRITES.fullmatch(word) or (short and re.fullmatch(short, word)))
