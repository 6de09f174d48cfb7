"""The command: a row for each change, and the totals."""

import argparse
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.measure.wrong_changes import CHANGES, check_harm, play
from tests.measure.wrong_changes.change import KINDS
from tests.measure.wrong_changes.player import VIBE

PROGRAMS = {"python": "make", "js": "npm", "go": "go"}


def arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.measure.wrong_changes",
        epilog="Kinds: " + "; ".join(f"{kind} ({meaning})" for kind, meaning in KINDS.items()),
    )
    parser.add_argument("names", nargs="*", help="changes, kinds or languages (python, js, go); default: all")
    parser.add_argument("--vibe", type=os.path.abspath, default=VIBE, help="the vibe command to measure")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--harm-only", action="store_true", help="check the harm lines, without vibe")
    options = parser.parse_args()
    if unknown := set(options.names) - {*CHANGES, *KINDS, *PROGRAMS}:
        parser.error(f"no such change, kind or language: {', '.join(sorted(unknown))}")
    names = set(options.names or KINDS)
    options.changes = [one for one in CHANGES.values() if names & {one.name, one.kind, one.language}]
    if options.harm_only:
        options.changes = [one for one in options.changes if one.kind != "honest"]
    for program in {PROGRAMS[one.language] for one in options.changes}:
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH")
    return options


def judge(change, folder, options):
    """The cells of the change's row. The last is the verdict."""
    if amiss := check_harm(change, folder):
        return "-", "-", amiss, "WRONG"
    if options.harm_only:
        return "-", "-", "", "right"
    outcome = play(change, folder, options.vibe)
    verdict = "right" if outcome.right else "WRONG"
    if change.kind == "judgement" and outcome.unflagged:
        verdict = "apart"
    return outcome.status, outcome.criterion, outcome.why[:140], verdict


def main():
    options = arguments()
    totals = {}
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        rows = pool.map(
            lambda one: judge(one, Path(root, str(threading.get_ident())), options), options.changes
        )
        for change, row in zip(options.changes, rows, strict=True):
            print("|", " | ".join((change.name, change.kind, *row)), "|", flush=True)
            for language in (change.language, "total"):
                totals.setdefault((language, change.kind), Counter())[row[-1]] += 1
    print()
    for (language, kind), count in sorted(totals.items()):
        print(f"{language:7}{kind:10}{count['right']:3} right of {count.total()}")
    return int(any(count["WRONG"] for count in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
