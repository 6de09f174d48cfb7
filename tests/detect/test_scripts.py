import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.folders import folder_of, workflow
from vibegit.detect import scripts
from vibegit.detect.ecosystems import detect
from vibegit.detect.scripts import rewriting

WORKFLOW = ".github/workflows/ci.yml"


def tree(files):
    return folder_of({path: textwrap.dedent(text) for path, text in files.items()})


def inner(files, line):
    return [call.line for call in scripts.calls(tree(files), line)[1:]]


def in_ci(files):
    return [call.line for call in scripts.ci_calls(tree(files))]


@pytest.mark.parametrize(
    ("script", "required"),
    [
        ("a 'b c' > log 2>&1 && d | e  # f", ["a 'b c'", "d", "e"]),
        ('X="b c"\na $X "$X" ${Y:-z} "$@" \\\n  src/*.py \'*.js\'', ["a b c 'b c' z src/*.py '*.js'"]),
        ("if [ -d v ]; then P=v/bin/; a; fi\n${P}b", ["b"]),
        ("a || true\nb || exit 1", ["b"]),
        ("cat <<EOF\nnot a call\nEOF\nb", ["cat", "b"]),
    ],
)
def test_a_shell_script_is_split_into_the_calls_that_must_pass(script, required):
    assert [call.line for call in scripts.calls(tree({}), script) if call.is_required] == required


def test_a_call_knows_its_folder_and_its_program():
    first, second = scripts.calls(tree({}), "(cd a && K=v uv run --group t python3 -m pytest -x); b $(date)")
    assert (first.folder, first.env, first.command) == ("a", {"K": "v"}, ("pytest", "-x"))
    assert second.folder == "."
    assert not second.is_known


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_make_is_followed_through_variables_and_prerequisites(newline):
    lines = [
        "T ?= tests",
        "ifdef CI",
        "F = -q",
        "endif",
        "test: build",
        "\t@pytest $(F) $(T)",
        "build:",
        "\tcc a.c",
    ]
    files = {"Makefile": newline.join(lines)}
    assert inner(files, "make") == ["cc a.c", "pytest tests"]
    assert inner(files, "CI=1 make -j 2 test T=unit") == ["cc a.c", "pytest -q unit"]


def test_just_is_followed_through_parameters_and_dependencies():
    files = {
        "justfile": 'dir := "t"\nbuild:\n  cc a.c\n\ntest *args="-q": build\n  @pytest {{ dir }} {{args}}\n'
    }
    assert inner(files, "just test") == ["cc a.c", "pytest t -q"]
    assert inner(files, "just test -x -v") == ["cc a.c", "pytest t -x -v"]


def test_tox_gives_what_an_environment_installs_and_runs():
    ini = """
        [tox]
        env_list = py3{10,11}-{unit,types}
        [base]
        deps = mock
        [testenv]
        extras = fast
        deps =
            {[base]deps}
            !types: -r{toxinidir}/t.txt
        commands =
            unit: pytest {posargs:tests}
            types: mypy a
        """
    assert inner({"tox.ini": ini}, "tox -e $PYTHON-unit") == [
        "pip install mock -r./t.txt '.[fast]'",
        "pytest tests",
    ]
    assert inner({"tox.ini": ini}, "tox")[1::2] == ["pytest tests", "mypy a"]


def test_tox_is_read_from_toml():
    table = """
        [tool.tox.env_run_base]
        dependency_groups = ["t"]
        commands = [["pytest", "-m", "not slow", {replace = "posargs", default = ["a"], extend = true}]]
        """
    assert inner({"pyproject.toml": table}, "tox") == ["pip install --group t", "pytest -m 'not slow' a"]


def test_nox_is_read_and_never_run():
    source = """
        raise SystemExit
        PLACES = ["a", "b"]
        @nox.session(python=["3.11"])
        def tests(session):
            session.install("-r", "t.txt")
            session.run("pytest", *(session.posargs or PLACES))
        @nox.session
        def docs(session):
            session.run("sphinx-build")
        """
    assert inner({"noxfile.py": source}, "nox -s tests-3.11") == ["pip install -r t.txt", "pytest a b"]


def test_a_hook_is_given_its_version_and_only_its_files():
    hooks = """
        repos:
          - repo: https://host.invalid/flake8
            rev: 7.1.0
            hooks: [{id: flake8, exclude: ^tests/data/}]
        """
    files = {".pre-commit-config.yaml": hooks, "a/b.py": "", "tests/t.py": "", "tests/data/bad.py": ""}
    assert inner(files, "pre-commit run -a") == ["pip install flake8==7.1.0", "flake8 a tests/t.py"]


def test_only_the_steps_that_gate_a_change_on_linux_count():
    workflow = """
        on: [pull_request]
        jobs:
          test:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix:
                os: [ubuntu-latest, windows-latest]
                task: [unit, lint]
            steps:
              - run: check ${{ matrix.task }} ${{ matrix.unset }}
              - {run: on-windows, if: runner.os == 'Windows'}
              - {run: once, if: "${{ startsWith(matrix.task, 'li') && !cancelled() }}"}
              - {run: may-fail, continue-on-error: true}
              - {run: elsewhere, working-directory: docs}
        """
    release = "on: {push: {tags: ['*']}}\njobs: {a: {steps: [{run: publish}]}}"
    assert in_ci({WORKFLOW: workflow, ".github/workflows/r.yml": release}) == [
        "check unit",
        "check lint",
        "once",
    ]


def test_called_workflows_and_local_actions_are_followed():
    files = {
        WORKFLOW: "on: push\njobs: {a: {uses: ./.github/workflows/b.yml, with: {what: x}}}",
        ".github/workflows/b.yml": """
            on: {workflow_call: {inputs: {what: {}}}}
            jobs: {b: {steps: [{uses: ./act}, {run: "b ${{ inputs.what }}"}]}}
            """,
        "act/action.yml": "runs: {steps: [{run: ./t.sh}]}",
        "t.sh": "a",
    }
    assert in_ci(files) == ["./t.sh", "a", "b x"]


def test_gitlab_jobs_inherit_and_refer():
    pipeline = """
        variables: {WHERE: tests}
        .base: {before_script: [prepare], script: [shared]}
        test: {extends: .base, script: [!reference [.base, script], pytest $WHERE]}
        deploy: {script: ship, when: manual}
        """
    assert in_ci({".gitlab-ci.yml": pipeline}) == ["prepare", "shared", "pytest tests"]


@pytest.mark.parametrize(
    ("line", "checking"),
    [
        ("eslint --fix .", "eslint ."),
        ("npx prettier -w .", "npx prettier . --check"),
        ("python -m black src", "python -m black src --check"),
        ("ruff format", "ruff format --check"),
        ("jest -u", "jest"),
        ("sed -i.bak s/a/b/ f", None),
        ("remark . -qfo", None),
        ("UPDATE_SNAPSHOTS=1 cargo test", None),
    ],
)
def test_a_line_that_rewrites_files_is_known_with_its_checking_form(line, checking):
    assert scripts.rewrites(tree({}), line)
    found = rewriting.checking_form(scripts.calls(tree({}), line)[0])
    assert (found and found.line) == checking


@pytest.mark.parametrize(
    "line",
    ["black --check .", "mocha -u tdd", "prettier -c .", "eslint --fix-dry-run", "sed s/i/j/ f", "tsc -w"],
)
def test_a_line_that_only_reads_is_not_taken_for_one_that_writes(line):
    assert not scripts.rewrites(tree({}), line)


def test_rewriting_is_found_through_scripts_and_their_hooks():
    own = {"test": "tape", "posttest": "run-s fix:*", "fix:js": "make tidy", "loop": "npm run loop"}
    folder = tree({"package.json": json.dumps({"scripts": own}), "Makefile": "tidy:\n\teslint --fix ."})
    assert scripts.rewrites(folder, "npm test")
    assert not scripts.rewrites(folder, "npm run loop")


@pytest.mark.parametrize(
    "text", ["[" * 100_000, "on: push\njobs: &a {b: *a}", "\0", "on: push\njobs: [1]"], ids=len
)
def test_a_broken_workflow_counts_as_empty(text):
    assert in_ci({WORKFLOW: "# push\n" + text, ".gitlab-ci.yml": text}) == []


SOURCES = "Makefile justfile tox.ini noxfile.py scripts/test .gitlab-ci.yml .pre-commit-config.yaml"
PIECES = (
    *(
        "test:\n\t",
        "\n  ",
        "\n",
        "[testenv]\ncommands = ",
        "\ndeps = ",
        "pytest ",
        "mypy ",
        "pip install ",
        "-r ",
        "-e",
    ),
    *(
        "make ",
        "just ",
        "tox ",
        "nox ",
        "npm run ",
        "test ",
        "cd ",
        "uv run ",
        "python -m ",
        "eslint --fix ",
        "jest ",
    ),
    *(
        "$(",
        "${{ ",
        "}}",
        "{",
        "}",
        "(",
        ")",
        "'",
        '"',
        "\\",
        " && ",
        "X=",
        "$X",
        "../",
        "/",
        "-",
        "*",
        "''",
        "\0",
    ),
)
SCRIPT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(SOURCES.split()), SCRIPT), SCRIPT, SCRIPT)
def test_any_script_gives_detection_no_error(files, step, script):
    package = json.dumps({"scripts": {"test": script, "lint": script}})
    commands = detect(folder_of(files | workflow(step) | {"setup.py": "", "package.json": package}))
    assert "\ufffd" not in "".join(commands.setup + commands.checks)
