"""What may be committed: no new secret, and no mark in place of one."""

import re
import textwrap

import pytest

from tests.process.test_secrets import PEM, encode
from vibegit.errors import AgentError
from vibegit.git.repository import Repository
from vibegit.process.secrets import Secrets
from vibegit.workspace.secret_scan import refuse_secrets, without_new_secrets

KEY, NEW = "AIza" + "aB3_-" * 7, "AIza" + "cD4_-" * 7
LINE = "const mapsKey = '{}';\n"
FILES = {
    "app.js": LINE.format(KEY),
    "key.pem": PEM,
    "log.py": "MASK = '[redacted]'\n",
    "a.yml": encode(NEW[::-1]),
}


@pytest.fixture
def scan(scratch):
    """Scans a change to FILES, in which None deletes."""
    repo = scratch.repo(FILES)
    objects = Repository(repo.path).objects
    start = objects.tree_of(repo.git("rev-parse", "HEAD"))

    def run(files, left_out=()):
        entries = {path: text and objects.write(text.encode("latin-1")) for path, text in files.items()}
        refuse_secrets(
            objects, start, objects.compare(start, objects.edit(start, entries)), left_out, Secrets({})
        )

    return run


@pytest.mark.parametrize(
    "files",
    [
        {"app.js": None, "lib/app.js": FILES["app.js"]},
        {"copy.py": f"KEY = '{KEY}'"},
        {"copy.yml": encode(KEY)},
        {"tls.yml": "key: |\n" + textwrap.indent(PEM, "    ")},
        {"tls.json": PEM.replace("\n", "\\n")},
        {"app.js": "loadMap();\n"},
        {"scrub.py": "def scrub(key):\n    return {'mapsKey': '[redacted]'}\n"},
        {"app.js": None, "log.py": None, "lib/log.py": FILES["log.py"]},
    ],
    ids=["moved", "copied", "encoded", "indented", "escaped", "removed", "the word", "the word moved"],
)
def test_what_the_tree_holds_is_no_alarm_and_a_new_key_beside_it_is(scan, files):
    scan(files)

    with pytest.raises(AgentError, match=r"z\.js holds a secret"):
        scan(files | {"z.js": NEW})


@pytest.mark.parametrize(
    "files", [{"key.pem": PEM.replace("Qk1", "Zm2")}, {"s.yml": f"data:\n  key: {encode(NEW)}\n"}, {NEW: "a"}]
)
def test_a_new_secret_is_refused(scan, files):
    with pytest.raises(AgentError, match="holds a secret"):
        scan(files)


def test_a_secret_is_refused_in_a_saved_patch_that_cannot_be_redacted(scan):
    with pytest.raises(AgentError, match="holds a secret"):
        scan({"ci.yml": f"café {NEW}"}, left_out=["ci.yml"])


@pytest.mark.parametrize(
    "files",
    [
        {"app.js": LINE.format("[redacted]")},
        {"app.js": "import KEY;\n", "keys.py": "RENAMED = '[redacted]'\n"},
        {"copy.js": "export " + LINE.format("[redacted]")},
        {"copy.pem": "\n".join(["[redacted]"] * 6)},
    ],
    ids=["in place", "moved and renamed", "copied", "private key copied"],
)
def test_a_mark_in_place_of_a_value_is_refused(scan, files):
    with pytest.raises(AgentError, match="in place of a value"):
        scan(files)


def test_a_patch_loses_only_its_new_secrets(scratch):
    repo = scratch.repo(FILES)
    objects, start = Repository(repo.path).objects, repo.git("rev-parse", "HEAD")

    assert without_new_secrets(objects, start, f"-{KEY}\n+{NEW}\n", Secrets({})) == f"-{KEY}\n+[redacted]\n"


def test_the_digest_that_a_refusal_names_allows_the_value(scratch, agent):
    agent.script(hello={"write": {"maps.js": NEW}})
    repo = scratch.repo()
    reason = repo.run(profile="trivial", code=None)["subtasks"][0]["reason"]
    entry = re.search(r'"(sha256:\w+)" to security.allow_secrets', reason)[1]

    repo.configure(security={"allow_secrets": [entry]})
    repo.run(profile="trivial", task="again")

    assert repo.show("vibe/again", "maps.js") == NEW


def test_any_provider_that_writes_the_mark_is_told_and_tries_again(scratch, agent):
    agent.script(hello=[{"write": {"app.js": LINE.format("[redacted]")}}, {"sh": "mv app.js maps.js"}])
    repo = scratch.repo(FILES)

    repo.run()

    assert "in place of a value" in agent.prompts("hello")[1]
    assert KEY in repo.show("vibe/t", "maps.js")


def test_the_reviewer_is_told_where_the_mark_is_really_in_the_code(scratch, agent):
    agent.script(hello={"write": {"scrub.py": "HIDDEN = '[redacted]'\n", "copy.js": LINE.format(KEY)}})

    scratch.repo(FILES).run()

    assert "adds the very text [redacted] to scrub.py:" in agent.prompts("reviewer")[0]
