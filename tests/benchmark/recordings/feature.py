"""A new decorator in a large library, with its tests and docs."""

from tests.benchmark.recordings import Recording, edit, read, search, shell, write

MODULE, EXPORTS, TESTS = "src/click/decorators.py", "src/click/__init__.py", "tests/test_basic.py"
API, CHANGES, HIDDEN = "docs/api.md", "CHANGES.md", "tests/test_custom_version_acceptance.py"
PYTEST = "PYTHONPATH=src python -m pytest -q"
LIKE_TESTS = [read(TESTS, 1, 30), read(TESTS, 775, 859)]
NEWEST_CHANGES = read(CHANGES, 1, 40)
CASES = ("prints", "names", "context", "eager", "help")

SPEC = {
    "summary": "version_option can only fill a fixed message with the program, package and version. Add "
    "click.custom_version_option(callback, *param_decls, **kwargs), which prints what callback(ctx) returns and "
    "exits. In all else it follows version_option: an eager flag that passes no value to the command, named "
    "--version unless other names are given. version_option itself does not change.",
    "requirements": [
        "click.custom_version_option is public, and takes a callback, option names and the keywords of option.",
        "When the option is given, the callback gets the context, its result is echoed, and the program exits with 0.",
        "The option is eager, so it works while required parameters are missing.",
        "The callback is not called without the option, nor during resilient parsing.",
        "The API reference and the changelog name the new decorator.",
    ],
    "acceptance": [
        "With a callback that returns `tool 2.0`, --version prints that and a newline, and the command does not run.",
        "With the names -V and --about, each prints the text, and --version is refused.",
        "The callback gets the context: one that returns ctx.info_name prints the program's name.",
        "--version exits with 0 though a required argument is missing, and without it the callback is not called.",
        "--help lists the option with version_option's help text, unless help is given.",
    ],
    "out_of_scope": ["New message variables for version_option.", "Detecting the version."],
    "findings": [
        f"version_option and help_option in {MODULE} show the pattern: setdefault on kwargs, then option().",
        f"{EXPORTS} re-exports each name with `as`, in alphabetical order.",
        f"The tests of version_option are at the end of {TESTS}, and use the runner fixture.",
    ],
}

CODE = '''\
def custom_version_option(
    callback: t.Callable[[Context], str], *param_decls: str, **kwargs: t.Any
) -> t.Callable[[FC], FC]:
    """Like :func:`version_option`, but you write the whole text.

    :param callback: Gets the context, and returns the text to print.
    :param param_decls: The option's names. ``"--version"`` if there are none.
    :param kwargs: Passed on to :func:`option`.

    .. versionadded:: 8.5.0
    """

    def print_and_exit(ctx: Context, param: Parameter, given: bool) -> None:
        if given and not ctx.resilient_parsing:
            echo(callback(ctx), color=ctx.color)
            ctx.exit()

    settings: dict[str, t.Any] = {
        "is_flag": True,
        "is_eager": True,
        "expose_value": False,
        "help": _("Show the version and exit."),
        **kwargs,
        "callback": print_and_exit,
    }
    return option(*(param_decls or ("--version",)), **settings)


'''

OWN_TESTS = """\
def test_custom_version_prints_and_exits(runner):
    @click.command()
    @click.custom_version_option(lambda ctx: f"{ctx.info_name} 2.0")
    @click.argument("name")
    def tool(name):
        click.echo("ran")

    assert runner.invoke(tool, ["--version"]).output == "tool 2.0\\n"
    assert runner.invoke(tool, ["x"]).output == "ran\\n"
    assert "Show the version and exit." in runner.invoke(tool, ["--help"]).output


@pytest.mark.parametrize("name", ["-V", "--about"])
def test_custom_version_takes_other_names(runner, name):
    @click.command()
    @click.custom_version_option(lambda ctx: "2.0", "-V", "--about")
    def tool():
        pass

    assert runner.invoke(tool, [name]).output == "2.0\\n"
    assert runner.invoke(tool, ["--version"]).exit_code == 2


"""

ACCEPTANCE_TESTS = """\
import click


def make(callback, *names, **settings):
    @click.command()
    @click.custom_version_option(callback, *names, **settings)
    @click.option("--count", type=int)
    @click.argument("target")
    def ship(count, target):
        click.echo(f"shipped {target}")

    return ship


def test_prints(runner):
    result = runner.invoke(make(lambda ctx: "ship 7.1\\nbuilt today"), ["a", "--version"])
    assert result.exit_code == 0
    assert result.output == "ship 7.1\\nbuilt today\\n"


def test_names(runner):
    ship = make(lambda ctx: "7.1", "-R", "--release")
    assert runner.invoke(ship, ["-R"]).output == "7.1\\n"
    assert runner.invoke(ship, ["--release"]).output == "7.1\\n"
    assert runner.invoke(ship, ["--version"]).exit_code == 2


def test_context(runner):
    result = runner.invoke(make(lambda ctx: ctx.info_name), ["--version"], prog_name="dock")
    assert result.output == "dock\\n"


def test_eager(runner):
    calls = []
    ship = make(lambda ctx: calls.append(ctx) or "7.1")
    assert runner.invoke(ship, ["a"]).output == "shipped a\\n"
    ship.make_context("ship", ["--version"], resilient_parsing=True)
    assert calls == []
    assert runner.invoke(ship, ["--count", "many", "--version"]).exit_code == 0


def test_help(runner):
    assert "Show the version and exit." in runner.invoke(make(str), ["--help"]).output
    assert "Which one." in runner.invoke(make(str, help="Which one."), ["--help"]).output
"""

NEXT_EXPORT, NEXT_TEST = "from .decorators import group", "def test_version_option_unknown_package_errors"
NEXT_ENTRY = ".. autofunction:: help_option"
NEW_CRITERIA = [
    {"criterion": str(number), "command": f"{PYTEST} {TESTS} -k custom_version_{name}"}
    for number, name in enumerate(("prints", "takes", "prints", "prints", "prints"), 1)
]

RECORDING = Recording(
    title="A feature in Click",
    repository="click",
    commit="9f9b149ea30287b4977b800a024ee68144b8c869",
    task="Add a decorator custom_version_option: a --version option whose whole output comes from a callback, for "
    "programs that want to print more than version_option's message allows, such as the Python version or a git "
    "revision. Document it.",
    validate=f"{PYTEST} tests/test_basic.py tests/test_c*.py",
    roles={
        "assessor": [
            [search("version_option", path="src")],
            {"complexity": "medium", "reason": "A new public interface, whose behaviour needs pinning down."},
        ],
        "gatherer": [
            [search("version_option")],
            [read(MODULE), read(EXPORTS)],
            [*LIKE_TESTS, read(API, 1, 70), NEWEST_CHANGES],
            SPEC,
        ],
        "writer": [[read(MODULE, 421, 575)], {**SPEC, "findings": []}],
        "planner": [
            [read(MODULE), read(EXPORTS)],
            [*LIKE_TESTS, read(API, 1, 70), NEWEST_CHANGES],
            {
                "summary": "One decorator beside version_option, with its export, tests and docs.",
                "phases": [
                    {
                        "subtasks": [
                            {
                                "title": "Add custom_version_option",
                                "description": f"In {MODULE}, after version_option, add custom_version_option("
                                "callback: Callable[[Context], str], *param_decls, **kwargs), with version_option's "
                                f"defaults for is_flag, is_eager, expose_value and help. Export it from {EXPORTS}. "
                                f"Test it in {TESTS} beside the tests of version_option. List it in {API}, and under "
                                f"8.5.0 in {CHANGES}.",
                                "files": [MODULE, EXPORTS, TESTS, API, CHANGES],
                                "covers": [1, 2, 3, 4, 5],
                            }
                        ]
                    }
                ],
                "test_approach": "Invoke small commands with the runner fixture.",
                "docs_impact": "The API reference and the changelog.",
            },
        ],
        "architect": [
            [read(MODULE, 421, 575)],
            {
                "summary": f"One subtask owns every file. {MODULE} gets `custom_version_option(callback: "
                "t.Callable[[Context], str], *param_decls: str, **kwargs: t.Any) -> t.Callable[[FC], FC]`, which "
                "wraps `option` as `version_option` does. Errors from the callback are not caught."
            },
        ],
        "coder": [
            [read(MODULE), read(EXPORTS)],
            [*LIKE_TESTS, read(API, 1, 70), NEWEST_CHANGES],
            [
                edit(MODULE, "def help_option(", f"{CODE}def help_option("),
                edit(
                    EXPORTS,
                    NEXT_EXPORT,
                    f"from .decorators import custom_version_option as custom_version_option\n{NEXT_EXPORT}",
                ),
            ],
            [
                edit(TESTS, NEXT_TEST, OWN_TESTS + NEXT_TEST),
                edit(
                    API,
                    NEXT_ENTRY,
                    f".. autofunction:: custom_version_option\n```\n\n```{{eval-rst}}\n{NEXT_ENTRY}",
                ),
                edit(
                    CHANGES,
                    "\n## Version 8.4.2\n",
                    "- Add {func}`custom_version_option`, which prints what a callback returns.\n\n## Version 8.4.2\n",
                ),
            ],
            [shell(f"{PYTEST} {TESTS}")],
            {
                "status": "done",
                "summary": "Added and exported custom_version_option, with tests, an entry in the API reference and "
                f"a line in the changelog. {TESTS} passes. The docs were not built.",
                "commit_message": "Add custom_version_option\n\n"
                "version_option has a fixed set of variables. This prints whatever a callback returns.",
            },
        ],
        "tester": [
            [read(MODULE, 421, 575), *LIKE_TESTS, read("tests/conftest.py")],
            [write(HIDDEN, ACCEPTANCE_TESTS)],
            [shell(f"{PYTEST} --tb=line {HIDDEN}")],
            {
                "summary": "One test for each criterion. All fail now, since the decorator is missing.",
                "criteria": [
                    {"criterion": str(number), "command": f"{PYTEST} {HIDDEN}::test_{name}"}
                    for number, name in enumerate(CASES, 1)
                ],
            },
        ],
        "reviewer": [
            [read(MODULE, 421, 605)],
            [shell(f"{PYTEST} {TESTS} -k version")],
            {
                "verdict": "approved",
                "summary": "It follows version_option's defaults, skips resilient parsing, and is exported, tested "
                "and documented.",
                "criteria": NEW_CRITERIA,
            },
        ],
        "verifier": [
            [read(TESTS, 775, 885)],
            [shell(f"{PYTEST} {TESTS} -k custom_version")],
            {"verdict": "passed", "summary": "Two tests cover the five criteria.", "criteria": NEW_CRITERIA},
        ],
    },
)
