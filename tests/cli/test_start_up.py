"""A command imports only what it needs. What that saves is for the benchmark to say."""

import subprocess
import sys
from importlib.util import find_spec

ENGINE = {"vibegit.engine.runner", "vibegit.config", "vibegit.process.shell"}
HEAVY = {"httpx", "rich", "textual", "jsonschema", "genai_prices"}


def imported(checkout, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "vibegit", *arguments]
    done = subprocess.run(command, cwd=checkout.path, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "vibegit.cli.main" in modules
    return modules


def test_run_status_and_list_leave_out_what_they_do_not_use(scratch):
    checkout = scratch.repo()
    assert not imported(checkout, "run", "Fix a typo", "--id", "t") & HEAVY
    assert not imported(checkout, "status", "t") & (HEAVY | ENGINE)
    assert not imported(checkout, "list") & (HEAVY | ENGINE)


def test_help_loads_neither_git_nor_the_models(scratch):
    assert not imported(scratch.repo(), "--help") & (HEAVY | ENGINE | {"pygit2", "vibegit.models"})


def test_the_modules_that_must_be_left_out_exist():
    assert [name for name in (*ENGINE, *HEAVY, "vibegit.models") if find_spec(name) is None] == []
