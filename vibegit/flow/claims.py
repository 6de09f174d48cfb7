"""Decides which command stands for each acceptance criterion, and which criteria are left for the verifier."""

import re
import shlex
from collections.abc import Collection, Sequence

from vibegit.flow.documents.criterion import Criterion
from vibegit.flow.documents.evidence import Evidence, Proof, ProofStatus
from vibegit.text import fold


def matched(wanted: Sequence[str], given: Sequence[Criterion]) -> list[Proof]:
    """The spec says what the criteria are, if it has any. A model only supplies their commands."""
    if not wanted:
        return [Proof(criterion=one.criterion, command=one.command) for one in given]
    given = [each for one in given for each in _spelled_out(one, wanted)]
    positions = [_position(one, wanted) for one in given]
    commands: dict[int | None, list[str]] = {}
    for index, (position, one) in enumerate(zip(positions, given, strict=True)):
        if position is None and len(positions) == len(wanted) and index not in positions:
            position = index  # reworded, but there is one for each
        commands.setdefault(position, []).append(one.command)
    return [
        Proof(criterion=text, command=_all_of(commands.get(index, []))) for index, text in enumerate(wanted)
    ]


def chosen(wanted: Sequence[str], *sources: Sequence[Proof]) -> list[Proof]:
    """For each criterion, the command of the first source that has one. With no spec, a source's own criteria."""
    criteria = wanted or next(([proof.criterion for proof in source] for source in sources if source), [])
    commands: dict[str, str] = {}
    for proof in (proof for source in sources for proof in source if proof.command):
        commands.setdefault(proof.criterion, proof.command)
    return [Proof(criterion=text, command=commands.get(text, "")) for text in criteria]


def left(evidence: Evidence, binding: Collection[str]) -> list[Proof]:
    """Where another command might show more. If one of `binding` fails, it is the code that must change."""
    if any(proof.command in binding for proof in evidence.failing):
        return []
    if evidence.failing:
        return evidence.failing
    if evidence.code_is_untested:
        return [proof for proof in evidence.criteria if proof.status is not ProofStatus.PROVEN] or list(
            evidence.criteria
        )
    return evidence.unproven


def enforced(evidence: Evidence, binding: Collection[str]) -> Evidence:
    """To skip one of the tester's tests is to fail it."""
    proofs = []
    for proof in evidence.criteria:
        if proof.skips and proof.command in binding and not proof.fails:
            proof = proof.but(status=ProofStatus.UNPROVEN, fails=True, reason="acceptance tests are skipped")
        proofs.append(proof)
    return evidence.but(criteria=tuple(proofs))


def _all_of(commands: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, commands)))
    if len(distinct) == 1:
        return distinct[0]
    return " && ".join(f"sh -c {shlex.quote(command)}" for command in distinct)


def _spelled_out(given: Criterion, wanted: Sequence[str]) -> list[Criterion]:
    """One for each number of a list such as `1-3, 5`."""
    if given.criterion in wanted or not re.fullmatch(r"\d{1,4}(\s*[-,]\s*\d{1,4})+", given.criterion):
        return [given]
    spans = re.findall(r"(\d+)(?:\s*-\s*(\d+))?", given.criterion)
    numbers = (n for n in range(1, len(wanted) + 1) if any(int(a) <= n <= int(b or a) for a, b in spans))
    return [given.but(criterion=str(number)) for number in numbers]


def _position(given: Criterion, wanted: Sequence[str]) -> int | None:
    texts = [fold(text).rstrip(".") for text in wanted]
    if (text := fold(given.criterion).rstrip(".")) in texts:
        return texts.index(text)
    number = re.match(r"(\d{1,4})(?:[.):] |$)", text)
    return int(number[1]) - 1 if number and 1 <= int(number[1]) <= len(wanted) else None
