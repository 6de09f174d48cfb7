"""The `${{ ... }}` expressions of GitHub Actions, as far as they can be known without a run."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vibegit.detect.scripts.call import UNKNOWN

_TOKEN = re.compile(r"'(?:[^']|'')*'|&&|\|\||[=!<>]=|[\w.*-]+|\S")
_FUNCTIONS: dict[str, Callable[[str, str], bool]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
}
_STATUS = {"always": "true", "success": "true", "failure": "false", "cancelled": "false"}


def filled(text: str, context: Mapping[str, str]) -> str:
    return re.sub(r"(?s)\$\{\{(.*?)\}\}", lambda found: evaluate(found[1], context), text)


def holds(condition: str, context: Mapping[str, str]) -> bool | None:
    """None if it cannot be known."""
    return _truth(evaluate(condition.strip().removeprefix("${{").removesuffix("}}"), context))


def evaluate(expression: str, context: Mapping[str, str]) -> str:
    return _Parser(_TOKEN.findall(expression)[:150], context).either()


@dataclass
class _Parser:
    tokens: list[str]
    context: Mapping[str, str]

    def take(self, *wanted: str) -> str:
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else ""

    def either(self) -> str:
        value = self.both()
        while self.take("||"):
            other = self.both()
            value = other if _truth(value) is False else value
        return value

    def both(self) -> str:
        value = self.comparison()
        while self.take("&&"):
            other = self.comparison()
            value = other if _truth(value) or _truth(other) is False else value
        return value

    def comparison(self) -> str:
        value = self.term()
        if operator := self.take("==", "!=", "<", ">", "<=", ">="):
            other = self.term()
            if UNKNOWN in value + other or operator[0] in "<>":
                return UNKNOWN
            return _text((value.lower() == other.lower()) == (operator == "=="))
        return value

    def term(self) -> str:
        if self.take("!"):
            truth = _truth(self.term())
            return UNKNOWN if truth is None else _text(not truth)
        if self.take("("):
            value = self.either()
            self.take(")")
            return value
        token = self.tokens.pop(0) if self.tokens else ""
        if self.take("("):
            arguments = []
            while self.tokens and not self.take(")"):
                arguments.append(self.either())
                self.take(",")
            return _result(token.lower(), arguments)
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token in ("true", "false") or token[:1].isdigit():
            return token
        is_unset = token.startswith(("matrix.", "inputs.")) and "matrix" not in self.context
        return self.context.get(token, "" if is_unset else UNKNOWN)


def _result(function: str, arguments: list[str]) -> str:
    if function in _FUNCTIONS and len(arguments) == 2 and UNKNOWN not in "".join(arguments):
        return _text(_FUNCTIONS[function](arguments[0].lower(), arguments[1].lower()))
    return _STATUS.get(function, UNKNOWN)


def _truth(value: str) -> bool | None:
    return None if UNKNOWN in value else value not in ("", "false", "0")


def _text(truth: bool) -> str:
    return "true" if truth else "false"
