"""Prices come from the config, else from the bundled catalogue, else are unknown."""

import subprocess
import sys

import pytest

from vibegit.agents.call import Model
from vibegit.agents.prices import price_of
from vibegit.config import Price, Provider
from vibegit.usage import Usage

USAGE = Usage(input_tokens=1000, output_tokens=2000, cache_read_tokens=3000, cache_write_tokens=4000)
HAIKU = (1000 * 1 + 2000 * 5 + 3000 * 0.1 + 4000 * 1.25) / 1e6
LOCAL = "http://127.0.0.1:8080/v1"


def model(text, kind="anthropic", url="https://api.anthropic.com/v1"):
    provider_name, _, name = text.partition("/")
    return Model(provider_name=provider_name, name=name, provider=Provider(kind=kind, base_url=url))


def test_a_configured_price_beats_the_catalogue():
    prices = {"anthropic/claude-haiku-4-5": Price(input=2, output=10, cache_read=0, cache_write=3)}
    assert price_of(model("anthropic/claude-haiku-4-5"), prices)(USAGE) == pytest.approx(0.034)


def test_cached_tokens_cost_as_much_as_input_unless_stated():
    prices = {"local/m": Price(input=1, output=0)}
    assert price_of(model("local/m", "openai", LOCAL), prices)(USAGE) == pytest.approx(0.008)


@pytest.mark.parametrize(
    "known",
    [
        model("anthropic/claude-haiku-4-5"),
        model("work/claude-haiku-4-5"),
        model("anthropic/claude-haiku-4-5", url=LOCAL),
        model("claude-code/claude-haiku-4-5", "claude-code", None),
        model("opencode/anthropic/claude-haiku-4-5", "opencode", None),
    ],
    ids=str,
)
def test_the_catalogue_prices_each_kind_of_token(known):
    assert price_of(known, {})(USAGE) == pytest.approx(HAIKU)


def test_ollama_is_free():
    assert price_of(model("ollama/qwen3", "openai", LOCAL), {})(USAGE) == 0


@pytest.mark.parametrize(
    "unknown",
    [
        model("anthropic/no-such-model"),
        model("local/claude-haiku-4-5", url=LOCAL),
        model("codex", "codex", None),
        model("opencode/nonsense", "opencode", None),
    ],
    ids=str,
)
def test_an_unknown_price_is_not_guessed(unknown):
    assert price_of(unknown, {}) is None


def test_a_command_provider_does_not_load_the_catalogue():
    program = """
import sys
from vibegit.agents.prices import Model, price_of
mine = Model(provider_name="mine", name="gpt-4.1", provider={"kind": "command", "command": ["true"]})
print(price_of(mine, {}), "genai_prices" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "None False\n"


def test_a_call_that_reported_no_usage_is_not_shown_as_zero_tokens():
    assert str(Usage(cost_usd=None)) == "tokens and cost unknown"
    assert str(Usage(input_tokens=1200, cost_usd=None)) == "1,200 tokens, cost unknown"
    assert str(Usage()) == "0 tokens, $0.00"
