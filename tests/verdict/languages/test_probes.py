"""Probes end the process when changed code runs, and only then."""

import os
import shutil
import subprocess
import sys

import pytest

from vibegit.verdict.languages import PROBE_EXIT_CODE, PROBE_MARK, with_probes

PYTHON = b'''\
import os
LIMIT = 3
def f(a, b=1):
    """Doc."""
    if a:
        return a
    for _ in range(b): pass
double = lambda a: a * 2
'''
JAVASCRIPT = b"""\
const fs = require("fs")
const LIMIT = 3
function f(a, b = 1) {
  if (a)
    return a
  else
    b++
}
const double = (a) => a * 2
"""


def run(command, source):
    if not shutil.which(command):
        pytest.skip(f"needs {command}")
    return subprocess.run([command], input=source, capture_output=True, env={"PATH": os.environ["PATH"]})


@pytest.mark.parametrize(
    ("lines", "call", "reached"),
    [
        ([6], "f(1)", True),
        ([6], "f(0)", False),
        ([7], "f(0)", True),
        ([3], "f(1)", True),
        ([3], "assert f.__doc__ == 'Doc.'", False),
        ([8], "double(1)", True),
        ([8], "pass", False),
        ([2, 6], "pass", False),
    ],
)
def test_a_python_probe_fires_when_its_line_runs(lines, call, reached):
    caller = f"try: {call}\nexcept BaseException: raise SystemExit(1)\n".encode()
    done = run(sys.executable, with_probes("a.py", PYTHON, lines, armed=True) + caller)
    assert done.returncode == (PROBE_EXIT_CODE if reached else 0)
    assert (PROBE_MARK.encode() in done.stderr) is reached


@pytest.mark.parametrize(
    ("lines", "call", "reached"),
    [
        ([5], "f(1)", True),
        ([5], "f(0)", False),
        ([9], "double(1)", True),
        ([2, 9], "", False),
    ],
)
def test_a_javascript_probe_fires_when_its_line_runs(lines, call, reached):
    caller = f"process.exit = () => {{}}; try {{ {call} }} catch {{}}".encode()
    done = run("node", with_probes("a.js", JAVASCRIPT, lines, armed=True) + caller)
    assert done.returncode == (PROBE_EXIT_CODE if reached else 0)


@pytest.mark.parametrize(
    ("path", "command", "source"),
    [
        ("a.py", sys.executable, PYTHON + b"print(f(2), double(2))"),
        ("a.js", "node", JAVASCRIPT + b"console.log(f(2), double(2))"),
        ("a.sh", "sh", b"#!/bin/sh\necho 2 4\n"),
    ],
    ids=["python", "javascript", "shell"],
)
def test_probes_that_are_not_armed_change_the_text_and_not_the_behaviour(path, command, source):
    probed = with_probes(path, source, range(1, 11), armed=False)
    assert probed != source
    assert run(command, probed).stdout == b"2 4\n"


def test_a_script_is_probed_after_its_first_line():
    probed = with_probes("a.sh", b"#!/bin/sh\necho a\n", [2], armed=True)
    assert probed.startswith(b"#!/bin/sh\n")
    assert run("sh", probed).returncode == PROBE_EXIT_CODE


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", b'"""Doc."""\nimport os\n# why\n__all__ = ["A"]\n@final\nclass A(B):\n    """Doc."""\n'),
        ("a.ts", b'import a from "a";\nexport { a };\nexport interface A { b: 1 }\nexport class B {}\n'),
        ("a.js", b'"use strict";\nconst a = require("a");\nmodule.exports = { a };\n'),
        ("a.go", b"package a\nconst A = 1\n"),
        ("a.rs", b"const fn a() -> u8 { 1 }\n#[test]\nfn b() { a(); }\n"),
        ("a.c", b"#if A\nint a = 1;\n#endif\n"),
        ("a.sh", b"#!/bin/sh\n# why\n"),
        ("a.rb", b"puts 1\n"),
    ],
)
def test_lines_with_nothing_to_run_get_no_probe(path, source):
    assert with_probes(path, source, range(1, 9), armed=True) is None


def test_no_probe_comes_between_a_c_macro_and_its_body():
    source = b"void f(void) {\n  int a;\n  for_each(a, b)\n  {\n    g(a);\n  }\n}\n"
    assert b"for_each(a, b)\n  {" in with_probes("a.c", source, range(1, 8), armed=False)
