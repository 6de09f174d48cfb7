"""Made-up subscription logins, in the files and shapes in which the agent programs store them."""

import base64
import json
import time

FILES = {
    "claude-code": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini-cli": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
COPIES = {
    "claude-code": '"$CLAUDE_CONFIG_DIR/.credentials.json"',
    "codex": '"$CODEX_HOME/auth.json"',
    "gemini-cli": '"$GEMINI_CLI_HOME/.gemini/oauth_creds.json"',
    "opencode": '"$XDG_DATA_HOME/opencode/auth.json"',
}
"""Where each program looks for its login, as a shell word."""
COMMANDS = {
    "claude-code": ["claude"],
    "codex": ["codex", "--disable", "enable_request_compression"],  # the scripted model cannot read zstd
    "gemini-cli": ["gemini"],
    "opencode": ["opencode"],
}
NAMES = {"opencode": "openai/gpt-5.5"}


def jwt(**claims):
    account = {"chatgpt_account_id": "made-up-account", "chatgpt_plan_type": "plus"}
    parts = [{"alg": "none"}, {"https://api.openai.com/auth": account} | claims, "made-up"]
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    )


def expiry(expired):
    return int(time.time()) - 3600 if expired else 4_000_000_000


def access_token(kind, version, expired=False):
    if kind == "codex":
        return jwt(exp=1_000_000_000 if expired else expiry(False), jti=version)
    return f"made-up-access-{kind}-{version}"


def refresh_token(kind, version):
    return f"made-up-refresh-{kind}-{version}"


def login(kind, version=1, *, expired=False):
    access, refresh, ends = (
        access_token(kind, version, expired),
        refresh_token(kind, version),
        expiry(expired) * 1000,
    )
    tokens = {"access_token": access, "refresh_token": refresh}
    if kind == "claude-code":
        plan = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        return {"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": ends} | plan}
    if kind == "codex":
        tokens |= {"id_token": jwt(), "account_id": "made-up-account"}
        return {
            "auth_mode": "chatgpt",
            "tokens": tokens,
            "last_refresh": f"{2001 if expired else 2096}-01-01T00:00:00Z",
        }
    if kind == "gemini-cli":
        return tokens | {"token_type": "Bearer", "expiry_date": ends}
    return {"openai": {"type": "oauth", "access": access, "refresh": refresh, "expires": ends}}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_text(content if isinstance(content, str) else json.dumps(content))
    draft.replace(path)
    return path


def log_in(home, kind, version=1, *, expired=False):
    if kind == "gemini-cli":
        put(home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    return put(home / FILES[kind], login(kind, version, expired=expired))
