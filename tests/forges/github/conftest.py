import pytest

from vibegit.forges.github.api import Api
from vibegit.forges.github.forge import GitHub
from vibegit.forges.github.urls import locate
from vibegit.forges.records import Proposal


@pytest.fixture
def forge_as(github, clock):
    github.clock = clock.now
    made = []

    def make(token):
        made.append(GitHub(Api(locate(github.env()), token, sleep=clock.sleep, now=clock.now)))
        return made[-1]

    yield make
    for forge in made:
        forge.close()


@pytest.fixture
def forge(github, forge_as):
    return forge_as(github.token)


@pytest.fixture
def issue(github, forge):
    return forge.issue(github.maintainer.open_issue("Add a flag", "Please.").number)


@pytest.fixture
def pull(github, forge, issue):
    github.writer.push("vibe/1", {"app.py": "one\ntwo\n"})
    return forge.open_pull(
        "vibe/1", "trunk", Proposal(title="Add a flag", body="Done.", closes=1), draft=False
    )
