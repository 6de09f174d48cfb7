"""Measures vibe's own cost, and prints the tables of docs/reference/performance.md."""

import argparse
import compileall
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import vibegit
from tests.benchmark import commands, hooks, prompts, timing
from tests.benchmark.lab import Lab

TIMED = {
    "start": commands.start_up,
    "run": commands.small_run,
    "chain": commands.chain,
    "hooks": hooks.idle_hooks,
    "list": commands.listing,
    "large": commands.large_runs,  # last, since the disk stays busy for a while after it
}
ROWS = (*TIMED, "prompts")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS, help="measure only these rows")
    rows = parser.parse_args().only
    compileall.compile_dir(Path(vibegit.__file__).parent, quiet=2)  # as an installer would
    print(machine())
    if timed := [measure for name, measure in TIMED.items() if name in rows]:
        table(timing.HEADINGS, (figure.cells() for measure in timed for figure in in_new_lab(measure)))
    if "prompts" in rows:
        table(prompts.HEADINGS, in_new_lab(prompts.ceremony))


def in_new_lab(measure):
    with tempfile.TemporaryDirectory() as folder:
        yield from measure(Lab(Path(folder).resolve()))


def machine():
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the "
        f"start, Python {platform.python_version()}, git {git}."
    )


def table(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


main()
