"""Detection ends, with commands that can be stored, whatever a repository's files hold."""

import json

import pytest

from tests.support.folders import folder_of
from vibegit.detect.packages import Packages
from vibegit.detect.path_dependencies import paths_in

PYTHON = {"pyproject.toml": "[project]\nname = 'a'\n", "tests/test_a.py": ""}
WORKFLOW = ".github/workflows/ci.yml"


def aliases(name):
    return f"[{', '.join([f'*{name}'] * 200)}]"


def workflow(jobs):
    return json.dumps({"on": "push", "jobs": jobs})


def flake8_without(pattern):
    hooks = [{"id": "flake8", "exclude": pattern}]
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "flake8", "hooks": hooks}]})}


CASES = {
    "aliases": {
        ".gitlab-ci.yml": f".z: &z pytest\n.a: &a {aliases('z')}\n.b: &b {aliases('a')}\n.c: &c {aliases('b')}\n"
        f"test:\n  script: {aliases('c')}\n"
    },
    "references": {
        ".gitlab-ci.yml": json.dumps(
            {".a": {"s": ["true"] * 9_000}, "test": {"script": [[".a", "s"]] * 9_000}}
        )
    },
    "a workflow that calls itself": {
        WORKFLOW: workflow({"t": {"steps": []}} | {str(job): {"uses": f"./{WORKFLOW}"} for job in range(50)})
    },
    "an action that calls itself": {
        WORKFLOW: workflow({"t": {"steps": [{"uses": "./a"}] * 200}}),
        "a/action.yml": json.dumps({"runs": {"steps": [{"uses": "./a"}, {"run": "true"}] * 200}}),
    },
    "deep tables": {"pyproject.toml": f"[tool.pytest{'.a' * 1_500}]\nb = 1\n"},
    "globs that go back up": {"package.json": json.dumps({"workspaces": ["*/../" * 40]}), "b/c": ""},
    "a lone surrogate in a script": {"package.json": r'{"scripts": {"test": "jest --watch \ud800"}}'},
    "a lone surrogate in a session": {"noxfile.py": "@session\ndef tests(s): s.run('pytest', '\\ud800')\n"},
    "a folder in Latin-1": {"caf\udce9/package.json": '{"scripts": {"test": "jest"}}'},
    "a file in Latin-1": {**flake8_without("b.py"), "b.py": "", "caf\udce9.py": ""},
    "a pattern that backtracks": {**flake8_without(r"^(\w+_?)*\.pyi$"), f"{'a' * 60}.py": ""},
    "a pattern that overflows": flake8_without("a{99999999999999}"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_projects_tests_are_still_found(case):
    files = PYTHON | CASES[case]
    root = folder_of(files)

    commands = Packages(root).commands(".", files)

    assert "-m pytest" in commands.model_dump_json()
    assert not any(paths_in(root, file) for file in PYTHON)
