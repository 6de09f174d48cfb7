"""Results of Jest, Vitest and Mocha, from the real programs. VIBE_TEST_NPM_PACKAGES chooses other versions."""

import json
import shutil

import pytest

from tests.support.node_runs import Project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")]

JEST = "jest --runInBand --bail"
MOCHA = "mocha --bail --check-leaks 'test/*.test.js'"
VITEST = "vitest run --globals --bail 1 --no-file-parallelism"
each_runner = pytest.mark.parametrize("script", [JEST, MOCHA, VITEST], ids=["jest", "mocha", "vitest"])
ONE = "it('one', () => {});"


@pytest.fixture
def project(tmp_path):
    def make(script, files, name="my repo"):
        manifest = json.dumps({"scripts": {"test": script}})
        return Project(tmp_path / name, {"package.json": manifest, **files}).with_packages()

    return make


@each_runner
def test_each_test_has_its_status_in_spite_of_bail(project, script):
    source = """describe('prices', () => {
      it('rounds', () => { throw new Error('too dear'); });
      it('adds', () => {});
      it('rounds', () => {});
      it.skip('off', () => {});
    });"""

    run = project(script, {"test/a.test.js": source, "test/b.test.js": ONE}).run("npm test")

    assert run.statuses == {
        "test/a.test.js > prices > rounds": "failed",
        "test/a.test.js > prices > adds": "passed",
        "test/a.test.js > prices > rounds #2": "passed",
        "test/a.test.js > prices > off": "skipped",
        "test/b.test.js > one": "passed",
    }
    assert "too dear" in next(test.message for test in run.tests if test.name == "rounds")
    assert "too dear" in run.output
    assert run.exit_code == 1


@pytest.mark.optin
def test_an_old_jest_reports_too(tmp_path):
    files = {"test/a.test.js": "it('two', () => { throw new Error(); });", "test/b.test.js": ONE}
    repo = Project(tmp_path / "repo", files).with_packages(["jest@22.4.4"])

    run = repo.run(f"node_modules/.bin/{JEST} --env=node")

    assert run.statuses == {"test/a.test.js > two": "failed", "test/b.test.js > one": "passed"}
    assert repo.run(run.file_commands["test/b.test.js"]).statuses == {"test/b.test.js > one": "passed"}


@each_runner
def test_a_file_that_cannot_be_loaded_is_a_load_error(project, script):
    (test,) = project(script, {"test/a.test.js": "require('./missing');"}).run("npm test").tests

    assert (test.file, test.is_load_error) == ("test/a.test.js", True)
    assert "missing" in test.message


@each_runner
def test_a_failed_hook_is_a_failure(project, script):
    source = """describe('s', () => {
      (globalThis.afterAll || after)(() => { throw new Error('no server'); });
      it('one', () => {});
    });"""

    run = project(script, {"test/a.test.js": source}).run("npm test")

    (failure,) = [test for test in run.tests if test.status == "failed"]
    assert "no server" in failure.message
    assert failure.file == "test/a.test.js"


@pytest.mark.parametrize(
    ("script", "setup"),
    [(JEST, "jest.retryTimes(1);"), (f"{MOCHA} --retries 1", ""), (f"{VITEST} --retry 1", "")],
)
def test_the_last_attempt_counts(project, script, setup):
    source = setup + "let count = 0; it('one', () => { if (!count++) throw new Error(); });"

    run = project(script, {"test/a.test.js": source}).run("npm test")

    assert [test.status for test in run.tests] == ["passed"]


@each_runner
def test_a_file_command_runs_that_file_with_its_settings_in_another_worktree(project, script):
    source = "it('one', () => { if (process.env.NODE_OPTIONS !== '--no-deprecation') throw new Error(); });"
    files = {"test/a.test.js": source, "test/b.test.js": ONE}
    first = project(f"NODE_OPTIONS=--no-deprecation {script} test/", files).run("npm test")

    run = project(script, files, "other").run(first.file_commands["test/a.test.js"])

    assert run.statuses == {"test/a.test.js > one": "passed"}
    assert "my repo" not in first.file_commands["test/a.test.js"]


@pytest.mark.parametrize(
    ("script", "name", "config"),
    [
        (JEST, "jest.config.js", "module.exports = { reporters: ['<rootDir>/own.js'] }"),
        (MOCHA, ".mocharc.json", '{"reporter": "./own.js"}'),
        (VITEST, "vitest.config.mjs", "export default { test: { reporters: ['./own.mjs'] } }"),
    ],
    ids=["jest", "mocha", "vitest"],
)
def test_the_reporter_in_the_config_stays(project, script, name, config):
    reporter = "class { constructor() { console.log('own reporter'); } }"
    files = {"own.js": f"module.exports = {reporter}", "own.mjs": f"export default {reporter}"}

    run = project(script, {name: config, "test/a.test.js": ONE, **files}).run("npm test")

    assert run.statuses == {"test/a.test.js > one": "passed"}
    assert "own reporter" in run.output


def test_vitests_check_of_a_tests_types_is_a_test_of_its_own(project):
    types = "{ enabled: true, include: ['test/*.js'], checker: 'true' }"
    config = {
        "vitest.config.mjs": f"export default {{ test: {{ typecheck: {types} }} }}",
        "tsconfig.json": "{}",
    }

    run = project(VITEST, {"test/a.test.js": ONE, **config}).run("npm test")

    assert run.statuses == {"test/a.test.js > one": "passed", "test/a.test.js > [types] > one": "passed"}


@pytest.mark.parametrize("option", ["--parallel --jobs 2", "--no-deprecation"])
def test_mocha_reports_once_when_it_starts_other_processes(project, option):
    run = project(f"{MOCHA} {option}", {"test/a.test.js": ONE, "test/b.test.js": ONE}).run("npm test")

    assert sorted(test.id for test in run.tests) == ["test/a.test.js > one", "test/b.test.js > one"]


def test_a_yarn_script_may_set_its_own_node_options(project):
    repo = project(f"NODE_OPTIONS=--no-deprecation {MOCHA}", {"test/a.test.js": ONE})

    assert repo.run("node_modules/.bin/yarn test").statuses == {"test/a.test.js > one": "passed"}
