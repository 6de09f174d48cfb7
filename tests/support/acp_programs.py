"""The real ACP agents, and the settings that point each at a scripted model."""

import json

from tests.support.installed_programs import KEY_NAME

VERSIONS = {
    "@agentclientprotocol/claude-agent-acp": "0.117.1",
    "@agentclientprotocol/codex-acp": "2.14.1",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
}


def settings(kind, model):
    """`kind` is the installed agent that it is built on. OpenCode runs as an agent that vibe knows nothing of."""
    codex = {"name": "scripted", "base_url": f"{model.url}/v1", "env_key": KEY_NAME, "request_max_retries": 0}
    opencode = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": f"{{env:{KEY_NAME}}}"},
        "models": {"first": {}, "second": {}},
    }
    own = {
        "claude-code": {
            "command": ["claude-agent-acp"],
            "login": "claude-code",
            "env": {"ANTHROPIC_BASE_URL": model.url},
            "max_retries": 0,
        },
        "codex": {
            "command": ["codex-acp"],
            "login": "codex",
            "env": {
                "MODEL_PROVIDER": "scripted",
                "CODEX_CONFIG": json.dumps({"model": "gpt-5.5", "model_providers": {"scripted": codex}}),
            },
        },
        "gemini-cli": {
            "command": ["gemini", "--acp", "--skip-trust", "--model", "gemini-2.5-pro"],
            "login": "gemini-cli",
            "env": {"GOOGLE_GEMINI_BASE_URL": model.url},
        },
        "opencode": {
            "command": ["opencode", "acp"],
            "env": {
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
                "OPENCODE_CONFIG_CONTENT": json.dumps(
                    {"model": "scripted/first", "provider": {"scripted": opencode}}
                ),
            },
        },
    }
    return own[kind] | {"api_key_env": KEY_NAME, "timeout_secs": 300}
