"""How much process a task gets, and the rule that spares small tasks an assessor."""

import re

from vibegit.models import CaselessEnum


class Profile(CaselessEnum):
    TRIVIAL = "trivial"
    SIMPLE = "simple"
    STANDARD = "standard"
    COMPLEX = "complex"


class ProfileSource(CaselessEnum):
    OPTION = "option"
    TASK = "task"
    RULE = "rule"
    ASSESSOR = "assessor"
    DEFAULT = "default"


NEEDS = ("needs_research", "needs_critique")
"""The traits that an assessor may add to a standard run."""

ASSESSED = "assessed"
"""The trait of a run whose profile a model chose."""

ONE_SUBTASK = "one_subtask"

_MAX_WORDS = 30
_ORDER = r"^(please |\S+: )?"
"""Before a verb that is the task itself, and no part of a feature's name."""
_CHANGE = r"(change|update|fix|correct|improve|set|make|tweak|adjust)"
_SURFACE = r"(colou?rs?|wording|(labels?|titles?)( text)?)"
_RULES = {
    Profile.TRIVIAL: (
        r"typos?|misspell\w*|spelling (mistake|error)s?|(fix|correct) (the )?spelling( (of|in)\b|$)",
        rf"{_ORDER}bump|(version|dependency|dependencies|deps) bumps?|bump(ing)? (\S+ ){{0,3}}(version|to v?\d\S*)",
        r"(update|upgrade) \S+ (from \S+ )?to v?\d+(\.\d+)+",
        r"(update|upgrade) (\S+ ){0,3}(version|dependency|dependencies)( \S+)?( to \S+| in \S+|$)",
        rf"{_CHANGE} (\S+ ){{0,4}}{_SURFACE}( (of|on|in|to|from|for)\b|$)|{_SURFACE} change|reword",
        r"copyright (year|date)s?|copyright( \S+)? to 20\d\d",
    ),
    Profile.SIMPLE: (
        rf"{_ORDER}rename|(?<!\ba )rename \S+( \S+){{0,4}} to",
        r"(remove|removing|delete|drop|clean up) (\S+ ){0,2}(unused|dead)",
        r"(fix|resolve|silence|address) (\S+ ){0,3}(\w*lint(er|ing)?|warnings?)|(lint|warning) fix",
        r"add(ing)? (an?|the) (\w+ )?(comment|docstring)( (to|on|in|for|above|about|that|explaining)\b|$)",
        r"add(ing)? (code comments?|docstrings?)",
    ),
}


def by_rule(task: str) -> Profile | None:
    words = task.casefold().split(maxsplit=_MAX_WORDS)
    if len(words) > _MAX_WORDS:
        return None
    text = " ".join(word[:80] for word in words).rstrip(".!")
    for profile, patterns in _RULES.items():
        if any(re.search(rf"(?<![\w-])({pattern})(?![\w-])", text) for pattern in patterns):
            return profile
    return None
