"""Each kind of provider is listed in its table, and a program that is missing is named."""

import pytest

from vibegit.agents import providers
from vibegit.agents.builtin.client import APIS
from vibegit.agents.installed.registry import PROGRAMS
from vibegit.config import Config, ProviderKind
from vibegit.errors import ConfigError


def test_every_api_kind_is_in_the_table_of_apis():
    assert set(APIS) == {kind for kind in ProviderKind if kind.is_api}


def test_every_other_kind_is_an_installed_program_or_a_command():
    assert set(PROGRAMS) == set(ProviderKind) - set(APIS) - {ProviderKind.COMMAND}


def test_a_program_in_the_home_of_an_unknown_user_is_not_found(tmp_path):
    own = {"kind": "command", "command": ["~no-such-user/agent"]}
    model = providers.resolve(Config(providers={"own": own}), "own", tmp_path)

    with pytest.raises(ConfigError, match="~no-such-user/agent of provider own was not found"):
        providers.check_ready(model)
