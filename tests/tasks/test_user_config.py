"""The config that holds for all of a user's repositories."""

import pytest
import tomli_w

from vibegit.config import Config, Provider
from vibegit.errors import ConfigError
from vibegit.project import user_config


def write(text):
    user_config.path().parent.mkdir(parents=True, exist_ok=True)
    user_config.path().write_text(text if isinstance(text, str) else tomli_w.dumps(text))


def combined(user, repository):
    return user_config.combined(Config.model_validate(user), Config.model_validate(repository))


def test_the_repository_wins_key_by_key_even_with_a_default_value():
    config = combined(
        {"model": "a", "pipeline": {"max_cost_usd": 2, "max_qa_rounds": 9}, "phases": {"QA": {"model": "b"}}},
        {"pipeline": {"max_qa_rounds": 3}, "phases": {"qa": {"thinking": "low"}}},
    )

    assert (config.model, config.pipeline.max_cost_usd, config.pipeline.max_qa_rounds) == ("a", 2, 3)
    assert [(phase.model, phase.thinking) for phase in config.phases.values()] == [("b", "low")]


def test_a_repository_that_names_its_model_sends_its_code_to_no_other():
    user = {"model": "a", "phases": {"qa": {"model": "b"}}, "pipeline": {"second_opinion": "c"}}

    config = combined(user, {"model": "ollama/local"})

    assert (config.model, config.phases["qa"].model, config.pipeline.second_opinion) == (
        "ollama/local",
        None,
        None,
    )


def test_the_user_s_key_is_not_sent_to_the_address_of_a_repository_s_provider():
    mine = {"kind": "openai", "base_url": "https://mine.example", "api_key_env": "MY_KEY"}
    theirs = {"kind": "openai", "base_url": "https://theirs.example"}

    config = combined({"providers": {"Work": mine}}, {"providers": {"work": theirs}})

    assert [(one.base_url, one.api_key_env) for one in config.providers.values()] == [
        (theirs["base_url"], None)
    ]


def test_a_repository_that_adjusts_a_provider_keeps_the_user_s_address_and_settings():
    mine = {"kind": "openai", "base_url": "https://mine.example", "temperature": 0, "timeout_secs": 1}

    config = combined({"providers": {"OpenAI": mine}}, {"providers": {"openai": {"timeout_secs": 2}}})

    assert list(config.providers.values()) == [Provider(**mine | {"timeout_secs": 2})]
    assert not config.providers["openai"].only_adjusts


def test_a_relative_program_starts_beside_the_config(home):
    write({"providers": {"own": {"kind": "command", "command": ["./agent.sh", "./x"]}}})

    assert user_config.read().providers["own"].command == (f"{home}/.config/vibegit/agent.sh", "./x")


@pytest.mark.parametrize(
    "text",
    [
        "modle = 'a'",
        "model = ",
        "[security]\nsandbox = 'off'",
        "[pipeline]\nauto_merge = true",
        "pipeline = 1",
    ],
)
def test_a_fault_names_the_user_s_file(text):
    write(text)

    with pytest.raises(ConfigError) as caught:
        user_config.read()

    assert str(user_config.path()) in caught.value.cause


@pytest.mark.slow
def test_it_gives_a_run_its_model_and_its_limits_and_stays_out_of_a_workflow(scratch, agent):
    provider = {"kind": "command", "command": agent.command}
    write({"model": "mine", "providers": {"mine": provider}, "pipeline": {"max_subtask_attempts": 1}})
    agent.script(hello={"exit": 1})
    repo = scratch.repo(model=None, providers=None)

    assert repo.run(code=None)["status"] == "failed"
    assert len(agent.prompts("hello")) == 1
    assert "Add your model's key" in repo.vibe("init", "--github").out


@pytest.mark.slow
def test_the_demo_calls_no_model_of_the_user_s(scratch):
    write({"model": "openai", "phases": {"qa": {"model": "openai"}}, "pipeline": {"max_cost_usd": 1}})

    report = scratch.repo().report("demo", scratch.folder / "demo")

    assert report["status"] == "done"
