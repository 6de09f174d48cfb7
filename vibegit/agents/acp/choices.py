"""The models, modes and thinking levels that an ACP session offers, and choosing among them."""

from dataclasses import dataclass

from acp import schema
from pydantic import BaseModel, Field

from vibegit.agents.acp.peer import Peer
from vibegit.agents.call import Call
from vibegit.config import Thinking
from vibegit.errors import ProviderRefused
from vibegit.text import names, suggest

_LEVELS = {Thinking.OFF: ("off", "none", "minimal", "low"), Thinking.MAX: ("max", "xhigh", "high")}


class _Model(BaseModel):
    id: str = Field(alias="modelId")
    name: str = ""


class _Models(BaseModel):
    available: list[_Model] = Field([], alias="availableModels")


class Opened(schema.LoadSessionResponse):
    """The answer to any of the three requests that open a session."""

    session_id: str = Field("", alias="sessionId")
    models: _Models | None = None
    """How models were listed before there were config options. Gemini CLI still does so."""


@dataclass(frozen=True)
class Choice:
    titles: dict[str, str]
    """By value."""
    method: str
    field: str
    option_id: str = ""

    def find(self, wanted: str) -> str | None:
        if wanted in self.titles:
            return wanted
        pairs = self.titles.items()
        return next(
            (value for value, title in pairs if wanted.casefold() in (value.casefold(), title.casefold())),
            None,
        )


def offered(session: Opened) -> dict[str, Choice]:
    """By the protocol's categories, such as `model`, `mode` and `thought_level`."""
    found = {}
    if session.models:
        models = {model.id: model.name for model in session.models.available}
        found["model"] = Choice(models, "session/set_model", "modelId")
    if session.modes:
        modes = {mode.id: mode.name for mode in session.modes.available_modes}
        found["mode"] = Choice(modes, "session/set_mode", "modeId")
    for option in reversed(session.config_options or ()):
        if isinstance(option, schema.SessionConfigOptionSelect):
            found[option.category or option.id] = Choice(
                _titles(option), "session/set_config_option", "value", option.id
            )
    return found


def choose(peer: Peer, call: Call, session: Opened) -> None:
    """The model comes first, since it decides what else is offered."""
    choices = offered(session)
    mode = call.model.provider.mode or _usual_mode(call, choices.get("mode"))
    for category, wanted in (("model", call.model.name), ("mode", mode)):
        if wanted:
            choice = choices.get(category)
            if choice is None or (value := choice.find(wanted)) is None:
                raise _not_offered(call, category, wanted, list(choice.titles) if choice else [])
            choices |= _set(peer, choice, value)
    if call.thinking and (choice := choices.get("thought_level")):
        levels = _LEVELS.get(call.thinking, (call.thinking.value,))
        if value := next(filter(None, map(choice.find, levels)), None):
            _set(peer, choice, value)


def _usual_mode(call: Call, modes: Choice | None) -> str | None:
    """One in which the agent asks vibe. Left alone, Claude and Codex pay a model to judge their tool use."""
    known = modes.titles if modes else {}
    if "agent-full-access" in known:  # Codex, whose own sandbox often cannot start inside vibe's
        if call.shell.confines:
            return "agent-full-access"
        wanted = "read-only" if call.read_only else "workspace-write"
    else:
        wanted = "default"
    return wanted if wanted in known else None


def _set(peer: Peer, choice: Choice, value: str) -> dict[str, Choice]:
    params = {"sessionId": peer.session_id, choice.field: value}
    if choice.option_id:
        params["configId"] = choice.option_id
    return offered(peer.request(choice.method, params, Opened))


def _titles(option: schema.SessionConfigOptionSelect) -> dict[str, str]:
    titles: dict[str, str] = {}
    for entry in option.options:
        values = entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
        titles |= {value.value: value.name for value in values}
    return titles


def _not_offered(call: Call, category: str, wanted: str, known: list[str]) -> ProviderRefused:
    provider = call.model.provider_name
    if not known:
        return ProviderRefused(
            f"The agent of provider {provider} offers no choice of {category}, so it cannot be given {wanted!r}.",
            f"Leave the {category} out, and set it in the agent's own way, with command or env.",
        )
    return ProviderRefused(
        f"The agent of provider {provider} has no {category} {wanted!r}.",
        f"It offers {names(known, 20)}. {suggest(wanted, known)}",
    )
