import pytest

from vibegit.errors import ConfigError
from vibegit.forges.github.forge import connect
from vibegit.forges.github.urls import locate


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/example/a.b",
        "https://user:secret@GitHub.com/example/a.b.git/",
        "git@github.com:example/a.b.git",
        "ssh://git@ssh.github.com:443/example/a.b.git",
    ],
)
def test_each_form_of_remote_is_understood(remote):
    site = locate({}, remote)
    assert site.rest() == "https://api.github.com/repos/example/a.b"
    assert site.graphql == "https://api.github.com/graphql"


@pytest.mark.parametrize(
    ("host", "api", "graphql"),
    [
        ("git.example.com", "https://git.example.com/api/v3", "https://git.example.com/api/graphql"),
        ("example.ghe.com", "https://api.example.ghe.com", "https://api.example.ghe.com/graphql"),
    ],
)
def test_enterprise_addresses_follow_from_the_host(host, api, graphql):
    site = locate({"GH_HOST": host}, f"git@{host}:example/project.git")
    assert site.server == f"https://{host}"
    assert site.api == api
    assert site.graphql == graphql


@pytest.mark.parametrize(
    "remote",
    [
        "https://user:secret@git.example.com/a/b",
        "https://github.com/a/..",
        "https://github.com/a/b/c",
        "/srv/a.git",
        "",
    ],
)
def test_any_other_remote_is_refused_without_showing_its_password(remote):
    with pytest.raises(ConfigError, match="GITHUB_REPOSITORY") as caught:
        locate({}, remote)
    assert "secret" not in str(caught.value)


def test_a_second_token_outranks_the_jobs(github):
    forge = connect(github.env() | {"VIBE_GITHUB_TOKEN": github.token_for("writer") + "\n"})
    forge.default_branch()
    forge.close()
    assert github.requests[0].login == "writer"


def test_a_missing_token_is_named():
    with pytest.raises(ConfigError, match="GITHUB_TOKEN"):
        connect({"GITHUB_TOKEN": ""}, "git@github.com:example/project.git")
