"""The variables with which vendors' own clients are pointed at another server."""

import os
from urllib.parse import urlsplit, urlunsplit

from vibegit.errors import ConfigError

VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_HOST",
}

_OLLAMA_PORT = 11434
# These two variables name the server's root, and the Chat Completions API lies below it.
_API_PATHS = {"gemini": "/v1beta/openai", "ollama": "/v1"}


def from_environment(provider_name: str) -> str | None:
    """The base URL that a built-in provider's variable gives, if it is set. Raises ConfigError."""
    variable = VARIABLES.get(provider_name)
    if variable is None or not (value := os.environ.get(variable, "").strip()):
        return None
    try:
        if provider_name == "ollama" and "://" not in value:
            value = _ollama_url(value)
        return _base_url(value, _API_PATHS.get(provider_name, ""))
    except ValueError:
        # The value is not quoted: it may be a key that was put in the wrong variable.
        raise ConfigError(
            f"{variable} is not an http or https address.",
            "Set it to one such as https://gateway.example.com, or unset it.",
        ) from None


def _ollama_url(host: str) -> str:
    """Ollama's clients take a bare host, a bare `:port`, or both."""
    parts = urlsplit(f"http://{host}")
    name = parts.hostname or "127.0.0.1"
    if ":" in name:
        name = f"[{name}]"
    return f"http://{name}:{parts.port or _OLLAMA_PORT}{parts.path}"


def _base_url(value: str, api_path: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("no server is named")
    if " " in value or not value.isprintable():
        raise ValueError("it holds white space")
    path = parts.path.rstrip("/").removesuffix(api_path) + api_path
    return urlunsplit((parts.scheme, parts.netloc, path, parts.query, ""))
