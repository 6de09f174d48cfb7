"""Real toolchains in the sandbox, running the commands that are detected for them."""

import hashlib
import json
import shutil
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.folders import folder_of
from tests.support.machine import MACHINE_ENV
from vibegit.detect.ecosystems import detect
from vibegit.process.network import Network


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path=MACHINE_ENV["PATH"]), reason=f"needs {program}")


def validate(site, files):
    """The output of the checks, which have to pass."""
    for path, text in files.items():
        site.write(site.worktree / path, text)
    commands = detect(folder_of(files))
    results = [site.run(line, network=Network.OPEN, timeout=300) for line in commands.setup]
    checks = [site.run(line, timeout=300) for line in commands.checks]
    assert [result.output for result in results + checks if not result.ok] == []
    return "".join(check.output for check in checks)


@pytest.fixture
def served(tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def archive(site, target, top, files):
    for path, text in files.items():
        site.write(target.parent / top / path, text)
    with tarfile.open(target, "w:gz") as packed:
        packed.add(target.parent / top, top)
    return target.read_bytes()


@needs("npm")
def test_npm_installs_from_the_users_registry_and_tests_offline(site, home, served):
    folder, url = served
    manifest = {"name": "two", "version": "1.0.0"}
    archive(
        site, folder / "two.tgz", "package", {"package.json": json.dumps(manifest), "index.js": "exports.n=2"}
    )
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/two.tgz"}}}
    site.write(folder / "two", json.dumps({"name": "two", "versions": versions}))
    site.write(home / ".npmrc", f"registry={url}/\naudit=false\nupdate-notifier=false\n")
    project = {"dependencies": {"two": "1.0.0"}, "scripts": {"test": "node -p \"require('two').n * 21\""}}
    assert validate(site, {"package.json": json.dumps(project)}).endswith("42\n")
    assert any((site.cache / "npm").iterdir())
    assert not (home / ".npm").exists()


@needs("cargo")
def test_cargo_fetches_from_the_users_registry_and_tests_offline(site, home, served, monkeypatch):
    folder, url = served
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    files = {"Cargo.toml": manifest.format("four"), "src/lib.rs": "pub const N: u8 = 4;"}
    digest = hashlib.sha256(archive(site, folder / "four.crate", "four-1.0.0", files)).hexdigest()
    entry = {"name": "four", "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    site.write(folder / "fo/ur/four", json.dumps(entry))
    site.write(folder / "config.json", json.dumps({"dl": url + "/{crate}.crate"}))
    mirror = f'[source.crates-io]\nreplace-with = "m"\n[registries.m]\nindex = "sparse+{url}/"\ntoken = "x"\n'
    site.write(home / ".cargo/config.toml", mirror)
    monkeypatch.setenv("RUSTUP_HOME", str(Path(MACHINE_ENV["HOME"], ".rustup")))
    project = {
        "Cargo.toml": manifest.format("mine") + '[dependencies]\nfour = "1"\n',
        "src/lib.rs": "#[test] fn works() { assert_eq!(four::N, 4); }",
    }
    assert "test works ... ok" in validate(site, project)
    assert list((site.cache / "cargo-registry").glob("cache/*/four-1.0.0.crate"))


@pytest.fixture
def pypi(monkeypatch):
    for name in MACHINE_ENV.keys() - {"PATH", "HOME"}:
        monkeypatch.setenv(name, MACHINE_ENV[name])


@pytest.mark.optin
def test_python_tests_import_the_worktrees_package(site, pypi):
    files = {
        "pyproject.toml": '[project]\nname = "mine"\nversion = "1"\n',
        "src/origin.py": "PLACE = 'worktree'\n",
        "tests/test_it.py": "import origin\ndef test_it(): assert origin.PLACE == 'worktree'\n",
    }
    assert "1 passed" in validate(site, files)


@pytest.mark.optin
def test_the_pre_commit_framework_runs_the_users_installed_hooks_offline(site, home, tmp_path, pypi):
    hooks, venv = tmp_path / "hooks", home / "venvs/pre-commit"
    site.write(
        hooks / ".pre-commit-hooks.yaml", "- {id: words, name: words, entry: words, language: python}\n"
    )
    site.write(
        hooks / "pyproject.toml", '[project]\nname = "words"\nversion = "1"\nscripts.words = "words:main"\n'
    )
    site.write(hooks / "words.py", "import sys\ndef main(): sys.exit('refused ' + sys.argv[-1])\n")
    for step in (("init",), ("add", "."), ("commit", "-m", "Start"), ("tag", "v1")):
        site.git(*step, cwd=hooks)
    for folder in (site.checkout, site.worktree):
        site.write(
            folder / ".pre-commit-config.yaml", f"repos: [{{repo: {hooks}, rev: v1, hooks: [id: words]}}]\n"
        )
    install = f"{sys.executable} -m venv {venv} && {venv}/bin/pip install pre-commit && cd {site.checkout}"
    assert site.run(f"{install} && {venv}/bin/pre-commit install --install-hooks", "off", timeout=300).ok
    site.git("add", ".", cwd=site.worktree)
    finished = site.run(f"{site.checkout}/.git/hooks/pre-commit")
    assert finished.exit_code == 1, finished.output
    assert "refused .pre-commit-config.yaml" in finished.output, finished.output
