"""Probes and mutants pass a strict compiler, and do what they should when run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from vibegit.verdict.languages import PROBE_EXIT_CODE, PROBE_MARK, mutants, with_probes

pytestmark = pytest.mark.slow

# Line 2 of each is the changed function. The program prints two of its results.
C = """#include <stdio.h>
int f(int a) { int b = a; if (a > 2) b += a; return b; }
int main(void) { printf("%d %d\\n", f(2), f(5)); return 0; }
"""
GO = """package main
func f(a int) int { b := a; if a > 2 { b += a }; return b }
func main() { defer func() { recover() }(); println(f(2), f(5)) }
"""
RUST = """#![deny(warnings)]
fn f(a: i32) -> i32 { let mut b = a; if a > 2 { b += a; } b }
fn main() { println!("{} {}", f(2), f(5)); }
"""
JAVA = """class A {
static int f(int a) { int b = a; if (a > 2) b += a; return b; }
public static void main(String[] args) { System.out.println(f(2) + " " + f(5)); } }
"""
PROGRAMS = {
    "a.c": (C, "gcc -Wall -Wextra -Werror -o a a.c", "./a"),
    "a.go": (GO, "go build -gcflags=all=-l -o a a.go", "./a"),
    "a.rs": (RUST, "rustc a.rs", "./a"),
    "A.java": (JAVA, "javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror A.java", "java A"),
}


@pytest.fixture(params=PROGRAMS)
def program(request, tmp_path, tmp_path_factory):
    name = request.param
    text, build, start = PROGRAMS[name]
    if not shutil.which(build.split()[0]):
        pytest.skip(f"needs {build.split()[0]}")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "GOCACHE": str(tmp_path_factory.getbasetemp() / "go-cache"),
        "RUSTUP_HOME": os.environ.get(
            "RUSTUP_HOME", str(Path(shutil.which("rustc") or "").parent / "../../.rustup")
        ),
    }

    def run(source):
        (tmp_path / name).write_bytes(source)
        built = subprocess.run(build.split(), cwd=tmp_path, env=env, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        done = subprocess.run(start.split(), cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return name, text.encode(), run


def test_an_armed_probe_ends_the_program(program):
    name, source, run = program
    code, output = run(with_probes(name, source, [2], armed=True))
    assert code == PROBE_EXIT_CODE or (code != 0 and PROBE_MARK in output)


def test_a_probe_that_is_not_armed_changes_nothing(program):
    name, source, run = program
    assert run(with_probes(name, source, [2], armed=False)) == (0, "2 10\n")


def test_mutants_change_the_result_without_crashing(program):
    name, source, run = program
    found = mutants(name, source, [2])[:4]
    assert len(found) == 4
    for mutant in found:
        code, output = run(mutant.source)
        assert code == 0, mutant.description
        assert output != "2 10\n", mutant.description
