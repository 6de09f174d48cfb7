"""Turns `PROVIDER/MODEL` into a provider that is ready, and opens a conversation with it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from vibegit.agents.call import Call, Conversation, Model, Replay
from vibegit.agents.extras import check_extra
from vibegit.agents.installed.registry import PROGRAMS, program_class
from vibegit.config import BUILT_IN_PROVIDERS, Config, Provider, ProviderKind
from vibegit.errors import ConfigError
from vibegit.process.secrets import names_a_secret
from vibegit.text import suggest

BUILT_IN = {name: Provider.model_validate(table) for name, table in BUILT_IN_PROVIDERS.items()}

*_OTHER_PROGRAMS, _LAST_PROGRAM = PROGRAMS
_NO_MODEL = f"""\
Choose one way:
  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY;
  - name an installed agent: --model {", ".join(_OTHER_PROGRAMS)} or {_LAST_PROGRAM};
  - name a local model: --model ollama/MODEL;
  - add a provider and a model to .vibe/config.toml, or for all repositories to ~/.config/vibegit/config.toml.
To look around without any: vibe demo"""
# The variables with which vendors' own clients are pointed at another server.
_ADDRESS_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_HOST",
}
_OLLAMA_PORT = 11434
# These two variables name the server's root, and the Chat Completions API lies below it.
_API_PATHS = {"gemini": "/v1beta/openai", "ollama": "/v1"}


def key_names(config: Config) -> list[str]:
    providers = (*BUILT_IN.values(), *config.providers.values())
    return [name for one in providers for name in (one.api_key_env, *one.headers_env.values()) if name]


def default_model(config: Config) -> str:
    """The config's model, or else the first provider whose key is in the environment."""
    if config.model:
        return config.model
    for name, provider in (BUILT_IN | config.providers).items():
        if provider.api_key_env and os.environ.get(provider.api_key_env):
            return name
    raise ConfigError("No model is set, and no API key is in the environment.", _NO_MODEL)


def resolve(config: Config, wanted: str, root: Path) -> Model:
    """`root` is what a relative path to the provider's program starts from."""
    providers = {name.casefold(): provider for name, provider in (BUILT_IN | config.providers).items()}
    typed, _, name = wanted.strip().partition("/")
    if (provider := providers.get(typed.casefold())) is None:
        raise ConfigError(
            f"The model {wanted!r} names no provider.",
            f"Write PROVIDER/MODEL, with one of {', '.join(providers)}. {suggest(typed, providers)}",
        )
    if provider.command:
        provider = provider.starting_at(root)
    model = Model(provider_name=typed.casefold(), provider=provider, name=name or provider.default_model)
    is_built_in = provider is BUILT_IN.get(model.provider_name) or provider.only_adjusts
    if is_built_in and (url := _url_from_environment(model.provider_name)):
        variable = _ADDRESS_VARIABLES[model.provider_name]
        return model.but(provider=provider.but(base_url=url), address_variable=variable)
    return model


def check_ready(model: Model) -> None:
    """Raises ConfigError if the program, the model name or the key is missing. It makes no request."""
    provider = model.provider
    if provider.kind is ProviderKind.ACP:
        _check_acp(model)
    if not provider.kind.is_api:
        if not shutil.which(program := executable_of(provider)):
            raise ConfigError(
                f"The program {program} of provider {model.provider_name} was not found.",
                "A relative path starts at the checkout. Where there is none, give an absolute one."
                if "/" in program
                else "Install it, or choose another model.",
            )
    elif not model.name:
        raise ConfigError(f"The provider {model} has no default model.", f"Name one: {model}/MODEL")
    elif provider.api_key_env and not os.environ.get(provider.api_key_env):
        raise ConfigError(f"{model} needs a key.", f"Set the variable {provider.api_key_env}.")
    for header, variable in provider.headers_env.items():
        if not os.environ.get(variable):
            raise ConfigError(f"{model} needs the header {header}.", f"Set the variable {variable}.")


def is_at_vendors_address(model: Model) -> bool:
    """Whether it has a built-in provider's name, and that vendor's server or the one in the vendor's variable."""
    vendor = BUILT_IN.get(model.provider_name)
    if vendor is None:
        return False
    trusted = [vendor.base_url]
    with suppress(ConfigError):  # a provider that the config defines does not need the variable
        trusted.append(_url_from_environment(model.provider_name))
    return _server_of(model.provider.base_url) in (_server_of(url) for url in trusted if url)


def converse(call: Call) -> Conversation:
    """Each kind is imported only when it is used, since httpx is slow to load."""
    if call.model.provider.kind.is_api:
        from vibegit.agents.builtin.agent import BuiltinAgent

        return BuiltinAgent(call)
    if call.model.provider.kind is ProviderKind.ACP:
        _check_acp(call.model)
        from vibegit.agents.acp.conversation import AcpConversation

        return AcpConversation(call)
    if call.model.provider.kind is ProviderKind.COMMAND:
        from vibegit.agents.command import run_command

        return Replay(run_command, call)
    from vibegit.agents.installed.conversation import InstalledConversation

    return InstalledConversation(call)


def executable_of(provider: Provider) -> str:
    return provider.command[0] if provider.command else program_class(provider.kind).executable


def _check_acp(model: Model) -> None:
    check_extra("acp", str(model))
    provider = model.provider
    for name in filter(names_a_secret, provider.env):
        raise ConfigError(
            f"providers.{model.provider_name}.env.{name} looks like a secret, which no config may hold.",
            "Keep it in a variable, and name that in api_key_env or pass_env.",
        )
    if provider.api_key_env and not os.environ.get(provider.api_key_env):
        raise ConfigError(f"{model} needs a key.", f"Set the variable {provider.api_key_env}.")


def _server_of(url: str | None) -> list[str]:
    return (url or "").casefold().split("/")[:3]


def _url_from_environment(provider_name: str) -> str | None:
    """The base URL that a built-in provider's variable gives, if it is set. Raises ConfigError."""
    variable = _ADDRESS_VARIABLES.get(provider_name)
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
