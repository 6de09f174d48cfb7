"""Each kind of provider is listed in its table."""

from vibegit.agents.builtin.client import APIS
from vibegit.agents.installed.registry import PROGRAMS
from vibegit.config import ProviderKind


def test_every_api_kind_is_in_the_table_of_apis():
    assert set(APIS) == {kind for kind in ProviderKind if kind.is_api}


def test_every_other_kind_is_an_installed_program_or_a_command():
    assert set(PROGRAMS) == set(ProviderKind) - set(APIS) - {ProviderKind.COMMAND}
