"""What an ACP agent is given, and what is taken for its answer."""

import json
import sys

import pytest

from vibegit.agents.call import Image
from vibegit.config import McpServer, Thinking
from vibegit.errors import ConfigError, ProviderRefused

REPORT = [["report"]]
KEY = "made-up-key-0123456789"


def select(category, *values):
    options = [{"value": value, "name": f"The {value}"} for value in values]
    fields = {"type": "select", "currentValue": values[0], "options": options}
    return {"id": f"{category}-id", "name": category, "category": category, **fields}


def modes(*names):
    return {"currentModeId": names[0], "availableModes": [{"id": name, "name": name} for name in names]}


def settings_sent(answer):
    sent = [params for method, params in json.loads(answer)["seen"] if "/set_" in method]
    return [{key: value for key, value in params.items() if key != "sessionId"} for params in sent]


def test_the_answer_is_the_last_message_in_whole(agent):
    steps = [["say", "Let me look."], ["tool", "read", "true"], ["say", "Do"], ["say", "ne."]]

    assert agent(steps)() == "Done."


def test_the_programs_own_words_among_the_models_are_no_part_of_the_answer(agent):
    steps = [["say", "A warning. "], ["say", "Do", "m1"], ["say", "Another."], ["say", "ne.", "m1"]]

    assert agent(steps)() == "Done."


def test_a_character_that_is_cut_between_chunks_is_whole_again(agent):
    assert agent([["say", "a \ud83d"], ["say", "\ude00 \ud83d"]])() == "a 😀 \ufffd"


def test_a_correction_goes_alone_to_the_same_session(agent):
    with agent([["say", "First"]], REPORT).converse() as conversation:
        conversation.ask("Do it.")
        answer = json.loads(conversation.ask("Correct it."))

    assert answer["prompts"] == ["You are the coder.\n\nDo it.", "Correct it."]


def test_progress_and_the_log_show_each_tool_and_no_secret(agent, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    steps = [["tool", "execute", "printenv MY_API_KEY"], ["say", KEY[:9]], ["say", KEY[9:]]]
    call = agent(steps, provider={"api_key_env": "MY_API_KEY"})

    assert call() == "[redacted]"

    assert call.activities == ["starting", "thinking", "printenv MY_API_KEY", "writing"]
    assert "[allowed] printenv MY_API_KEY\n[result] [redacted]\n[model] [redacted]" in call.log


def test_it_gets_only_the_variables_that_are_named(agent, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    monkeypatch.setenv("OTHER", "private")

    env = json.loads(agent(REPORT, provider={"pass_env": ["REGION"]})())["env"]

    assert env["REGION"] == "north"
    assert "OTHER" not in env


def test_a_secret_in_the_config_is_refused(agent):
    with pytest.raises(ConfigError, match=r"env\.MY_API_KEY looks like a secret"):
        agent(provider={"env": {"MY_API_KEY": KEY}})()


def test_the_model_the_mode_and_the_thinking_level_are_chosen(agent):
    options = [select("model", "small", "large"), select("thought_level", "low", "high")]
    call = agent(REPORT, offer={"configOptions": options, "modes": modes("a", "b")}, provider={"mode": "b"})

    assert settings_sent(call(name="the LARGE", thinking=Thinking.MAX)) == [
        {"configId": "model-id", "value": "large"},
        {"modeId": "b"},
        {"configId": "thought_level-id", "value": "high"},
    ]


def test_a_model_is_chosen_from_the_older_kind_of_list(agent):
    call = agent(REPORT, offer={"models": {"availableModels": [{"modelId": "large"}]}})

    assert settings_sent(call(name="large")) == [{"modelId": "large"}]


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [
        (("auto", "default"), "default"),
        (("agent", "agent-full-access", "workspace-write"), "workspace-write"),
    ],
)
def test_with_no_mode_named_the_agent_does_not_judge_its_own_tools(agent, offered, chosen):
    assert settings_sent(agent(REPORT, offer={"modes": modes(*offered)})()) == [{"modeId": chosen}]


@pytest.mark.parametrize(
    ("offer", "words"),
    [
        ({"configOptions": [select("model", "small", "large")]}, "It offers small, large"),
        ({}, "no choice of model"),
    ],
)
def test_a_model_that_is_not_offered_is_refused_before_any_prompt(agent, offer, words):
    call = agent(REPORT, offer=offer)

    with pytest.raises(ProviderRefused, match=words):
        call(name="larg")

    assert "[prompt]" not in call.log


def test_images_go_in_the_prompt_or_else_in_files(agent):
    images = (Image(media_type="image/png", data=b"png"),)
    sees = {"agentCapabilities": {"promptCapabilities": {"image": True}}}

    sent = json.loads(agent(REPORT, hello=sees)(images=images))["seen"][-1][1]["prompt"]
    told = json.loads(agent(REPORT)(images=images))["prompts"][0]

    assert sent[1] == {"type": "image", "data": "cG5n", "mimeType": "image/png"}
    assert told.endswith("/images/1.png")


@pytest.mark.parametrize("method", ["fs/write_text_file", "terminal/create"])
def test_vibe_does_nothing_on_the_agents_behalf(agent, worktree, method):
    params = {"path": str(worktree / "new"), "content": "x", "command": "touch", "args": ["new"]}

    assert json.loads(agent([["ask", method, params]])())["error"]["code"] == -32601
    assert not (worktree / "new").exists()


def test_the_roles_mcp_servers_are_passed_on(agent, worktree, monkeypatch):
    monkeypatch.setenv("TRACKER", "t")
    servers = {
        "local": McpServer(command=[sys.executable, "{worktree}"], env={"A": "b"}),
        "remote": McpServer(url="http://127.0.0.1:1/mcp", api_key_env="TRACKER"),
    }
    call = agent(REPORT, hello={"agentCapabilities": {"mcpCapabilities": {"http": True}}})

    local, remote = json.loads(call(mcp_servers=servers))["seen"][1][1]["mcpServers"]

    assert local["args"][-2:] == [sys.executable, str(worktree)]
    assert local["env"] == [{"name": "A", "value": "b"}]
    assert remote["headers"] == [{"name": "authorization", "value": "Bearer t"}]


@pytest.mark.parametrize(
    ("server", "unattended", "words"),
    [
        ({"url": "http://127.0.0.1:1/mcp"}, False, "over HTTP"),
        ({"command": ["true"], "pass_env": ["TRACKER"]}, True, "would hold the secrets"),
    ],
)
def test_a_server_that_cannot_be_passed_on_is_refused(agent, server, unattended, words):
    with pytest.raises(ProviderRefused, match=words):
        agent(REPORT)(mcp_servers={"one": McpServer(**server)}, unattended=unattended)
