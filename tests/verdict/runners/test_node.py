"""Results of node:test, from the real program."""

import json
import os
import shutil
import threading

import pytest

from tests.support.node_runs import Project
from vibegit.config import Security
from vibegit.process.sandbox import why_unavailable
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell
from vibegit.verdict import runners
from vibegit.verdict.runners import node

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs node")

HEAD = (
    "const { test, describe, it, before, after } = require('node:test'); const assert = require('assert');\n"
)
ONE = HEAD + "test('one', () => {});"


@pytest.fixture
def project(tmp_path):
    return lambda files: Project(tmp_path / "my repo", files)


def test_each_test_has_its_status_and_suites_have_none(project):
    source = """
    describe('prices', () => { it('adds', () => {}); it('rounds', () => assert.equal(1, 2)); });
    test('later', { todo: true }, () => assert.fail());
    test('twin', () => {}); test('twin', () => assert.fail());
    test.skip('off', () => {});
    test('parent', async (t) => { await t.test('child', () => assert.fail()); });
    test('body', async (t) => { await t.test('child', () => {}); assert.fail(); });
    """

    run = project({"test/a.js": HEAD + source}).run("node --test")

    assert run.statuses == {
        "test/a.js > prices > adds": "passed",
        "test/a.js > prices > rounds": "failed",
        "test/a.js > later": "skipped",
        "test/a.js > twin": "passed",
        "test/a.js > twin #2": "failed",
        "test/a.js > off": "skipped",
        "test/a.js > parent > child": "failed",
        "test/a.js > body > child": "passed",
        "test/a.js > body": "failed",
    }
    assert (run.tests[1].name, run.tests[1].file) == ("rounds", "test/a.js")
    assert "1 == 2" in run.tests[1].message
    assert run.exit_code == 1


def test_a_plain_script_is_one_test(project):
    run = project({"test/a.js": "", "test/b.js": "require('assert').equal(1, 2)"}).run("node --test")

    assert run.statuses == {"test/a.js": "passed", "test/b.js": "failed"}
    assert not any(test.is_load_error for test in run.tests)


@pytest.mark.parametrize("command", ["node --test", "node test/a.mjs"])
def test_a_missing_export_is_a_load_error(project, command):
    files = {"test/a.mjs": "import 'node:test'; import { total } from '../b.mjs';", "b.mjs": ""}

    (test,) = project(files).run(command).tests

    assert (test.file, test.is_load_error) == ("test/a.mjs", True)
    assert "total" in test.message


def test_a_failed_hook_is_a_failure(project):
    source = "describe('s', () => { after(() => assert.fail()); it('t', () => {}); });"

    run = project({"test/a.js": HEAD + source}).run("node --test")

    assert run.statuses["test/a.js > s"] == "failed"


def test_a_killed_process_leaves_what_it_had(project):
    source = "test('dies', () => new Promise(() => setTimeout(() => process.kill(process.pid, 9), 20)));"

    run = project({"test/a.js": ONE + source}).run("node --test")

    assert run.statuses == {"test/a.js > one": "passed", "test/a.js": "failed"}


def test_a_runner_started_by_a_test_reports_nothing(project):
    source = """test('outer', () => {
      assert.equal(process.env.NODE_OPTIONS, undefined);
      require('child_process').execSync('node inner.js');
    });"""

    run = project({"a.js": HEAD + source, "inner.js": ONE}).run("node a.js")

    assert run.statuses == {"a.js > outer": "passed"}


def test_a_script_keeps_its_own_reporter_and_node_options(project):
    script = "NODE_OPTIONS=--no-deprecation node --test --test-reporter dot"
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "test/a.js": HEAD + "test('one', () => assert.equal(process.env.NODE_OPTIONS, '--no-deprecation'));",
    }

    run = project(files).run("npm test --silent")

    assert run.statuses == {"test/a.js > one": "passed"}
    assert run.output.strip() == "."


def test_a_file_command_runs_that_file_with_its_options_in_another_worktree(project, tmp_path):
    files = {
        "pkg/setup.js": "global.ready = true",
        "pkg/test/it's $a.js": HEAD + "test('one', () => assert(global.ready));",
        "pkg/test/b.js": ONE,
    }
    first = project(files).run('cd pkg && node --require "$PWD/setup.js" --test')
    shutil.rmtree(tmp_path / "my repo")

    run = Project(tmp_path / "other", files).run(first.file_commands["pkg/test/it's $a.js"])

    assert run.statuses == {"pkg/test/it's $a.js > one": "passed"}


def test_a_file_command_finds_the_programs_of_packages(project):
    files = {
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "node_modules/.bin/tool": "#!/bin/sh",
        "test/a.js": "require('child_process').execSync('tool')",
    }
    repo = project(files)
    (repo.root / "node_modules/.bin/tool").chmod(0o755)

    run = repo.run(repo.run("npm test").file_commands["test/a.js"])

    assert run.statuses == {"test/a.js": "passed"}


def test_an_id_holds_no_path_of_the_worktree(project):
    run = project({"a.js": HEAD + "test(`reads ${__dirname}/b`, () => {});"}).run("node a.js")

    assert list(run.statuses) == ["a.js > reads ./b"]


def test_several_runs_in_one_command_all_report(project):
    run = project({"a.js": ONE, "b.js": ONE}).run("node a.js && node --test b.js")

    assert list(run.statuses) == ["a.js > one", "b.js > one"]


def test_another_program_is_left_alone(project):
    run = project({"a.js": "console.log(process.execArgv); process.exitCode = 3"}).run("node a.js")

    assert run == (3, "[]\n", (), {})


def test_a_program_under_the_permission_model_still_runs(project):
    repo = project({"a.js": ""})
    flags = repo.run("node --help").output
    flag = "--permission" if " --permission" in flags else "--experimental-permission"
    if flag not in flags:
        pytest.skip("needs node 20")

    assert repo.run(f'node {flag} --allow-fs-read="$PWD/*" a.js').exit_code == 0


def test_records_that_make_no_sense_are_ignored(tmp_path):
    launch = {"kind": "launch", "runner": "jest", "pid": 1, "env": {}, "node_options": [], "argv": []}
    good = {"kind": "test", "file": "\0", "titles": ["t"], "status": "passed"}
    records = [{**launch, "cwd": str(tmp_path)}, {"kind": "test", "titles": 3}, [], good]
    (tmp_path / "1.jsonl").write_text("\n".join(map(json.dumps, records)) + '\n{"kind": "te')
    (tmp_path / "2.jsonl").write_text("nonsense")

    assert [test.id for test in node.read(tmp_path, tmp_path).tests] == ["t"]


def test_results_come_out_of_the_sandbox(scratch):
    if why_unavailable():
        pytest.skip("needs a sandbox")
    root = scratch.repo({"package.json": "{}", "test/a.js": ONE}).path
    folder = scratch.folder / "reports"
    folder.mkdir()
    shell = Shell(Security(), Secrets(os.environ), threading.Event(), scratch.folder / "cache", print)
    prelude = runners.prepare(folder, root, ())

    shell.run(
        "NODE_OPTIONS=--no-deprecation node --test", root, timeout=60, prelude=prelude, writable=[folder]
    )

    assert shell.confines
    assert [test.id for test in runners.read(folder, root, ()).tests] == ["test/a.js > one"]
