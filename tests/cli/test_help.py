"""`vibe --help` lists the commands under headings."""

import pkgutil
import re
import subprocess
import sys

import pytest

from vibegit.cli import commands


@pytest.fixture(scope="module")
def sections():
    """The names under each heading of the help."""
    printed = subprocess.check_output([sys.executable, "-m", "vibegit", "--help"], text=True)
    found = re.findall(r"(?m)^(\w[^:\n]*):\n((?:  .*\n)+)", printed)
    return {
        heading: re.findall(r"(?m)^  (\w+)  +\w", rows) for heading, rows in found if heading != "Options"
    }


def test_the_everyday_commands_come_first(sections):
    assert next(iter(sections)) == "Everyday"
    assert sections["Everyday"][:3] == ["run", "list", "status"]


def test_each_command_module_is_listed_once_under_its_own_name(sections):
    listed = [name for names in sections.values() for name in names]
    assert sorted(listed) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def test_a_follow_up_is_an_everyday_command(sections):
    assert "respin" in sections["Everyday"]


def test_optional_arguments_have_one_pair_of_brackets():
    printed = subprocess.check_output([sys.executable, "-m", "vibegit", "diff", "--help"], text=True)
    assert printed.startswith("Usage: vibe diff [OPTIONS] ")
    assert "[[" not in printed
