"""Each kind of provider is listed in its table, and a program that is missing is named."""

import pytest

from vibegit import tomlfile
from vibegit.agents import providers
from vibegit.agents.builtin.client import APIS
from vibegit.agents.installed.registry import PROGRAMS
from vibegit.config import Config, ProviderKind
from vibegit.errors import ConfigError


def test_every_api_kind_is_in_the_table_of_apis():
    assert set(APIS) == {kind for kind in ProviderKind if kind.is_api}


def test_every_other_kind_is_an_installed_program_or_names_its_command():
    assert set(PROGRAMS) == set(ProviderKind) - set(APIS) - {ProviderKind.COMMAND, ProviderKind.ACP}


def test_a_program_in_the_home_of_an_unknown_user_is_not_found(tmp_path):
    own = {"kind": "command", "command": ["~no-such-user/agent"]}
    model = providers.resolve(Config(providers={"own": own}), "own", tmp_path)

    with pytest.raises(ConfigError, match="~no-such-user/agent of provider own was not found"):
        providers.check_ready(model)


@pytest.mark.parametrize("name", list(providers.BUILT_IN))
def test_a_table_without_a_kind_adjusts_the_built_in_provider(name, tmp_path):
    config = Config(providers={name.upper(): {"timeout_secs": 7200}})

    adjusted = providers.resolve(config, name, tmp_path).provider

    assert dict(adjusted) == dict(providers.BUILT_IN[name]) | {"timeout_secs": 7200}


def test_every_installed_program_is_a_built_in_provider():
    assert [providers.BUILT_IN[kind].kind for kind in PROGRAMS] == list(PROGRAMS)


@pytest.mark.parametrize(
    ("tables", "fault"),
    [
        (
            {"openai": {"base_url": "https://gw.test"}},
            'needs kind. The built-in one has kind = "openai-responses"',
        ),
        ({"mine": {"timeout_secs": 1}}, "providers.mine.kind: Field required"),
        ({"ollama": {"temperature": 3}}, "providers.ollama.temperature"),
        ({"ollama": {"temprature": 0}}, "unknown key providers.ollama.temprature"),
        ({"codex": {"temperature": 0}}, "only for the kinds"),
        ({"ollama": 1}, "providers.ollama"),
    ],
)
def test_a_table_without_a_kind_can_do_no_more_than_adjust(tables, fault):
    with pytest.raises(ConfigError, match=fault):
        tomlfile.build(Config, {"providers": tables}, "config.toml")
