"""Which packages of a monorepo check a change."""

import json

import pytest

from tests.support.folders import folder_of
from vibegit.detect.packages import Packages

TESTED = json.dumps({"scripts": {"test": "node check.js"}})
SERVICES = {
    "services/billing/package.json": TESTED,
    "services/billing/package-lock.json": "{}",
    "services/billing/src/a.js": "",
    "services/billing/test/fixtures/app/package.json": TESTED,
    "services/mail/package.json": TESTED,
    "examples/shop/package.json": TESTED,
}
WORKSPACE = SERVICES | {
    "package.json": json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "node all.js"}}),
    "package-lock.json": "{}",
    "packages/core/package.json": TESTED,
}


def checked(files, start=".", changed=()):
    checks = Packages(folder_of(files)).commands(start, changed).checks
    return list(dict.fromkeys(line.split()[1] if line.startswith("cd ") else "." for line in checks))


@pytest.mark.parametrize(
    ("start", "changed", "expected"),
    [
        (".", [], []),
        ("services/billing/src", [], ["services/billing"]),
        ("services/billing/not/tracked", [], ["services/billing"]),
        (".", ["services/mail/new/file.js", "notes.txt"], ["services/mail"]),
        ("services/mail", ["services/billing/src/*.js"], ["services/billing", "services/mail"]),
        (".", ["services/billing/test/fixtures/app/index.js"], ["services/billing"]),
        (".", ["examples/shop/index.js"], []),
        ("examples/shop", ["examples/shop/index.js"], ["examples/shop"]),
        (".", ["../services/mail/a.js", "/etc/passwd", "a\0b/c", ""], []),
    ],
)
def test_the_start_folder_and_the_changed_paths_choose_the_packages(start, changed, expected):
    assert checked(SERVICES, start, changed) == expected


@pytest.mark.parametrize(
    ("start", "changed", "expected"),
    [
        (".", ["packages/core/a.js"], ["."]),
        (".", ["services/mail/a.js"], [".", "services/mail"]),
        ("packages/core", ["README.md", ".changeset/new.json"], ["packages/core"]),
        ("packages/core", ["tsconfig.json"], ["."]),
    ],
)
def test_a_workspace_covers_its_members_and_no_other_package(start, changed, expected):
    assert checked(WORKSPACE, start, changed) == expected


def test_only_the_lock_file_of_a_changed_manifest_is_updated():
    packages = Packages(folder_of(WORKSPACE))

    [line] = packages.lock_commands(["services/billing/package.json"])

    assert line.startswith("cd services/billing && ")
    assert packages.lock_commands(["packages/core/package.json"]) == packages.commands().lock != ()
    assert packages.lock_commands(["services/mail/package.json"]) == ()


def test_examples_and_fixtures_are_not_listed():
    assert list(Packages(folder_of(SERVICES)).below_root()) == ["services/billing", "services/mail"]
