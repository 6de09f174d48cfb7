"""Which ignored files a change needs."""

import pytest

from vibegit.flow.ignored import needed


def needs(path, line="", *, tracked=(), file="changed"):
    return needed([path], {file: line.splitlines()}, [], lambda path: path in tracked) == [path]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("web/lib/b.js", "import './lib/b.js'"),
        ("web/lib/b.ts", "import { b } from '@/lib/b'"),
        ("pkg/env/__init__.py", "from pkg.env import load"),
        ("tests/data/rows.csv", "rows = read(DATA / 'rows.csv')"),
        ("internal/bin/run.go", 'import "example.com/x/internal/bin"'),
        (".env.example", "Copy .env.example."),
    ],
)
def test_a_file_that_the_change_reads_or_imports_is_needed(path, line):
    assert needs(path, line)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("notes.txt", "print(1)"),
        ("dist/index.js", '"main": "dist/index.js",'),
        ("app.log", "LOG = 'app.log'"),
        ("result.json", "with open('result.json', 'w') as file:"),
        ("report.html", "\tpandoc -o report.html report.md"),
        ("app", "run: app"),
        ("api_pb2.py", "import api_pb2"),
        ("backend/.env", "load('backend/.env')"),
        ("config/secrets.yml", "load('config/secrets.yml')"),
    ],
)
def test_output_litter_and_local_secrets_are_not(path, line):
    assert not needs(path, line)


def test_a_file_that_is_compiled_from_a_tracked_one_is_not():
    assert not needs("src/b.js", "import './b.js'", tracked=["src/b.ts"])


def test_a_file_beside_force_added_ones_of_its_kind_is_needed():
    found = needed(["cases/b.json", "cases/b.txt", "other/b.json"], {}, ["cases/a.json"], lambda _: False)

    assert found == ["cases/b.json"]


def test_the_modules_beside_a_needed_one_are_needed():
    found = needed(["lib/a.py", "lib/b.py"], {"app.py": ["import lib.a"]}, [], lambda _: False)

    assert found == ["lib/a.py", "lib/b.py"]


def test_a_file_that_the_change_itself_ignores_is_not():
    added = {"web/.gitignore": ["/local.json"], "web/app.js": ["read('local.json')"]}

    assert needed(["web/local.json"], added, [], lambda _: False) == []


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("src/build/steps.py", "from src.build.steps import compile_all"),
        ("src/build/__init__.py", "from .build import compile_all"),
        ("src/output/table.js", "import { table } from './output/table.js'"),
        ("internal/cache/lru.go", '\t"example.com/x/internal/cache"'),
        ("tests/sample.log", "SAMPLE = HERE / 'sample.log'"),
        ("testdata/expected.out", "diff actual testdata/expected.out"),
        ("tests/logs/day.txt", "parse(HERE / 'logs' / 'day.txt')"),
        ("sample.log", "lines = open('sample.log').readlines()"),
    ],
)
def test_an_input_that_is_named_like_output_is_needed(path, line):
    assert needs(path, line)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("build/lib/pkg/steps.py", "from pkg.steps import compile_all"),
        ("dist/index.js", "const app = require('../dist/index.js')"),
        ("web/dist/index.js", "import app from './dist/index.js'"),
        ("tests/main.o", "tests/main.o: tests/main.c"),
        ("tests/run.log", "log = open('run.log', 'w')\nassert open('run.log').read()"),
    ],
)
def test_output_that_the_change_uses_is_not_needed(path, line):
    assert not needs(path, line, tracked=["web/package.json"])


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("README.md", "See `report.html`."),
        ("docs/use.rst", "Open report.html"),
        ("a.py", "# for report.html"),
    ],
)
def test_a_file_that_prose_only_mentions_is_not_needed(file, line):
    assert not needs("report.html", line, file=file)


@pytest.mark.parametrize(
    ("path", "line"), [("docs/flow.png", "![Flow](docs/flow.png)"), (".env.example", "Copy .env.example.")]
)
def test_a_picture_or_a_template_that_prose_refers_to_is_needed(path, line):
    assert needs(path, line, file="README.md")
