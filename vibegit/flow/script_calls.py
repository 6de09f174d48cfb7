"""Reads which files and package scripts a piece of shell code runs. It errs towards naming too many."""

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"(?:^|\s)#.*", re.M)
_DATA_SETTING = re.compile(r"^[\s-]*(?:files|exclude|glob|root|name|id|args)\s*[:=]\s.*", re.M)
_COMPUTED_FOLDER = re.compile(r"(?:\$\([^()]*\)|\$\{[^{}]*\}|\$\w+|`[^`]*`)/")
_BETWEEN_COMMANDS = re.compile(r"[;&|(){}`,\n]|:\s|\s=\s")
_RUNS_NEXT_WORD = re.compile(
    r"[.!]|source(?:_env\w*)?|if|elif|then|else|while|until|do|exec|env|command|time|sudo|xargs|cross-env"
    r"|(?:ba|da|z|k|fi)?sh|pwsh|python[\d.]*|node|tsx|ts-node|zx|deno|bunx?|ruby|perl|php|lua"
    r"|npx|npm|pnpm|yarn|run|run-script"
)
_OPTIONS_WITH_VALUE = ("-r", "--require", "--import", "--loader", "-X", "-W", "-o", "-euo", "--with")


def called(code: str) -> Iterator[str]:
    """Each program, and each script that is given to an interpreter. The code may be in a YAML or JSON file."""
    code = re.sub("[\"']", "", code.replace("\\\n", " "))
    code = _DATA_SETTING.sub("", _COMMENT.sub("", code))
    folder = "."
    for command in _BETWEEN_COMMANDS.split(_COMPUTED_FOLDER.sub("./", code)):
        words = command.split()
        if len(words) == 2 and words[0] == "cd":
            folder = words[1]
        for word in _called_by(words):
            yield from (word, f"{folder}/{word}")


def _called_by(words: list[str]) -> Iterator[str]:
    is_run, previous = True, ""
    for word in words:
        if not word.startswith("-") and "=" not in word:
            if is_run:
                yield word
            is_value = is_run and previous in _OPTIONS_WITH_VALUE
            is_run = is_value or bool(_RUNS_NEXT_WORD.fullmatch(word.rpartition("/")[2]))
        previous = word
