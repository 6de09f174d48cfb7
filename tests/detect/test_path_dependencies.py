"""The relative paths that manifests name."""

import pytest

from vibegit.detect.folder import Folder
from vibegit.detect.path_dependencies import paths_in


def named(file, text):
    return paths_in(Folder({file: text.encode()}.get, lambda _: ()), file)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("package.json", '{"dependencies": {"lib": "file:../lib", "a": "^1"}, "main": "../other"}'),
        ("package.json", '\ufeff{"devDependencies": {"lib": "link:../lib/"}}'),
        ("package.json", '{"pnpm": {"overrides": {"lib": "../lib"}}}'),
        ("web/package.json", '{"resolutions": {"lib": "portal:../../lib"}}'),
        ("pyproject.toml", '[tool.uv.sources]\nlib = {path = "../lib", editable = true}'),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\nlib = {path = "../lib"}'),
        ("pyproject.toml", '[project]\nreadme = "../a"\ndependencies = ["lib @ {root:uri}/../lib"]'),
        ("pyproject.toml", '[dependency-groups]\ndev = ["-e file:///${PROJECT_ROOT}/../lib#egg=lib"]'),
        ("Pipfile", '[dev-packages]\nlib = {path = "../lib"}'),
        ("requirements.txt", "# ../old\r\n-e ../lib[test]\r\nrequests\r\n"),
        ("requirements/dev.in", "lib @ file:../lib ; python_version > '3'\n"),
        ("Cargo.toml", "[target.'cfg(unix)'.dev-dependencies]\nlib = {path = '../lib'}"),
        ("Cargo.toml", "[patch.crates-io]\nlib = {path = '../lib'}"),
        ("go.mod", "// replace a => ../old\nreplace (\r\n\texample.com/lib v1.0.0 => ../lib // mine\r\n)"),
        ("go.work", "use (\n\t../lib\n)\n"),
        ("Gemfile", "# gem 'a', path: '../old'\ngem 'lib', path: '../lib'\n"),
        ("Gemfile", 'gem "lib", :path => "../lib"\n'),
    ],
)
def test_a_path_dependency_is_found(file, text):
    assert named(file, text) == {"../lib"}


@pytest.mark.parametrize(
    ("file", "text"),
    [("package.json", '{"dependencies": '), ("Cargo.toml", "dependencies = 3"), ("notes.txt", "../lib")],
)
def test_a_broken_or_unrelated_file_names_none(file, text):
    assert named(file, text) == set()
