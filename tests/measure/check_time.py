"""Compares the time of all checks of a standard task with one plain run of the project's suite.

The task is a real commit of NetworkX that changes code and adds a test. Run this on an idle machine.

The sources folder holds:
  networkx    a clone of github.com/networkx/networkx
  env-python  python3 -m venv env-python && env-python/bin/pip install pytest==9.2.0
"""

import shlex
import sys
import time
from datetime import datetime

from tests.measure import replay
from tests.measure.replay import git
from vibegit.flow.testfiles import is_test_file
from vibegit.verdict import test_texts

NAME = "networkx-943f2e5"
COMMIT = "943f2e5765441c95930e76322aa1b77a151830ba"
SUITE = "python -m pytest -q"
CHECKS = ("validate", "verify", "merge")


def names_in(source):
    return {test.name for test in test_texts.tests_in("", source)}


def new_tests_command(repo):
    files, names = [], set()
    for path, how in replay.changed_files(repo, COMMIT).items():
        if is_test_file(path):
            files.append(path)
            old = "" if how == "A" else git(repo, "show", f"{COMMIT}^:{path}")
            names |= names_in(git(repo, "show", f"{COMMIT}:{path}")) - names_in(old)
    return f"{SUITE} {shlex.join([*files, '-k', ' or '.join(sorted(names))])}"


def plain_run(scratch):
    """Seconds, and pytest's last line. The modules are compiled first, or the ratio would look better."""
    scratch.call(*SUITE.split(), "--collect-only")
    started = time.monotonic()
    done = scratch.call(*SUITE.split())
    if done.returncode not in (0, 1):
        sys.exit(f"The suite did not run in {scratch.repo}:\n{done.stdout[-2000:]}{done.stderr}")
    return time.monotonic() - started, done.stdout.splitlines()[-1]


def phases_of(events):
    """Each visit to a phase, in order, as its name and its seconds."""
    started = {}
    for event in events:
        phase, at = event["phase"], datetime.fromisoformat(event["at"])
        if event["kind"] == "phase_started":
            started[phase] = at
        elif event["kind"] in ("phase_finished", "run_stopped") and phase in started:
            yield phase, (at - started.pop(phase)).total_seconds()


def measure(options, repo, command):
    with replay.Scratch(options, repo, replay.source(options, "env-python/bin")) as scratch:
        scratch.start(NAME, f"{COMMIT}^", SUITE)
        suite_seconds, suite_line = plain_run(scratch)
        if problems := [found["text"] for found in scratch.vibe("doctor") if found["level"] == "problem"]:
            sys.exit(f"vibe doctor found problems in {scratch.repo}: {problems}")
        task, patch = replay.subject_of(repo, COMMIT), replay.patch_of(repo, COMMIT)
        result = scratch.run(NAME, task, patch, "--complexity", "standard", "--merge", command=command)
        phases = list(phases_of(scratch.vibe("history", NAME)["events"]))
    return result | {"suite_seconds": suite_seconds, "suite_line": suite_line, "phases": phases}


def print_result(result):
    suite, phases = result["suite_seconds"], result["phases"]
    names = [name for name, _ in phases]
    before_fix = phases[: names.index("fix")] if "fix" in names else phases
    proofs = (result["report"].get("evidence") or {}).get("criteria", ())
    print(f"{NAME}  {result['status']}  criterion: {', '.join(proof['status'] for proof in proofs) or '-'}")
    replay.explain(result)
    print("Phases:", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in phases))
    print(f"Fixes asked for: {names.count('fix')}")
    print(f"One plain run of the suite: {suite:.1f} s ({result['suite_line']})")
    for title, seconds in (
        ("Checks up to the first verdict", sum(spent for name, spent in before_fix if name in CHECKS)),
        ("All checks", sum(spent for name, spent in phases if name in CHECKS)),
        ("The whole of vibe run", result["seconds"]),
    ):
        print(f"{title}: {seconds:.1f} s, {seconds / suite:.2f} times the suite")


def main():
    options = replay.arguments(__doc__, "check_time").parse_args()
    repo = replay.source(options, "networkx")
    command = new_tests_command(repo)
    if options.list:
        print(NAME, command)
        return
    results = replay.Results(options.results)
    if results.due([NAME], options.items):
        results.add(measure(options, repo, command))
    print_result(results.by_name[NAME])


if __name__ == "__main__":
    main()
