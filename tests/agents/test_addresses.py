"""The variables that point a built-in provider at another server."""

from pathlib import Path

import pytest

from tests.support.model_server import Failure, ModelServer
from vibegit.agents.providers import resolve
from vibegit.config import Config
from vibegit.errors import ConfigError

KEY = "made-up-gateway-key"
PLAN = {"subtasks": [{"title": "Greet"}]}


def address(provider, **config):
    return resolve(Config.model_validate(config), provider, Path()).provider.base_url


@pytest.mark.parametrize(("vendor", "path"), [("anthropic", ""), ("anthropic", "/v1/"), ("openai", "/v1")])
def test_the_key_goes_to_the_server_beside_it(scratch, vendor, path):
    with ModelServer(lambda request: PLAN, key=KEY) as server:
        env = {
            f"{vendor.upper()}_API_KEY": KEY,
            f"{vendor.upper()}_BASE_URL": server.url.removesuffix("/v1") + path,
            "HTTPS_PROXY": server.url,  # if the variable were ignored, nothing would leave the machine
        }
        scratch.repo(model=vendor).run("--dry-run", profile="trivial", env=env)

    assert len(server.requests) == 1


def test_an_adjusted_provider_still_follows_its_variable(scratch):
    with ModelServer(lambda request: PLAN) as server:
        repo = scratch.repo(model="ollama/m", providers={"ollama": {"temperature": 0}})
        repo.run("--dry-run", profile="trivial", env={"OLLAMA_HOST": server.url})

    assert [request.body["temperature"] for request in server.requests] == [0]


def test_a_refusal_names_the_variable(scratch):
    with ModelServer(lambda request: Failure(404)) as server:
        env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": server.url, "HTTPS_PROXY": server.url}
        ran = scratch.repo(model="openai").vibe("run", "Greet", env=env, code=None)

    assert "OPENAI_BASE_URL" in ran.out + ran.err


@pytest.mark.parametrize(
    ("provider", "variable", "value", "url"),
    [
        ("openai", "OPENAI_BASE_URL", " https://gw.test/v1/?tenant=a\n", "https://gw.test/v1?tenant=a"),
        ("OpenAI/gpt", "OPENAI_BASE_URL", "https://gw.test", "https://gw.test"),
        ("openai", "OPENAI_BASE_URL", "", "https://api.openai.com/v1"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "https://gw.test/", "https://gw.test/v1beta/openai"),
        ("ollama", "OLLAMA_HOST", "box.test", "http://box.test:11434/v1"),
        ("ollama", "OLLAMA_HOST", ":9000", "http://127.0.0.1:9000/v1"),
        ("ollama", "OLLAMA_HOST", "[::1]:9000/a", "http://[::1]:9000/a/v1"),
        ("ollama", "OLLAMA_HOST", "https://box.test/v1", "https://box.test/v1"),
    ],
)
def test_a_variable_is_read_as_the_vendors_client_reads_it(monkeypatch, provider, variable, value, url):
    monkeypatch.setenv(variable, value)
    assert address(provider) == url


@pytest.mark.parametrize("name", ["openai", "mine"])
def test_a_base_url_in_the_config_wins(monkeypatch, name):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gw.test")
    provider = {"kind": "openai", "base_url": "https://own.test"}
    assert address(name, providers={name: provider}) == "https://own.test"


@pytest.mark.parametrize(
    "value", ["gw.test", "ftp://gw.test", "http://", "http://gw.test:port", "http://[::1", "http://a b"]
)
def test_a_value_that_is_no_address_is_refused(monkeypatch, value):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", value)
    with pytest.raises(ConfigError, match="ANTHROPIC_BASE_URL is not an http"):
        address("anthropic")
