"""What a job needs for the models that a project names: secrets, programs and servers."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from vibegit.agents import providers
from vibegit.agents.call import Model
from vibegit.agents.installed.registry import installed_program
from vibegit.project.project import Project

_BEFORE = "In the workflow, add a step before vibe's that"


@dataclass(frozen=True)
class Needs:
    secrets: tuple[str, ...]
    chores: tuple[str, ...]
    """What a person must do to meet them."""


def needs_of(project: Project, default: str | None) -> Needs:
    config = project.config
    names = [
        default,
        config.pipeline.second_opinion,
        *(phase.model for phase in config.phases.values()),
        *(role.model for role in project.library.roles.values()),
    ]
    models = [providers.resolve(config, name, project.repo.here.cwd) for name in names if name]
    keys = list(dict.fromkeys(filter(None, map(_key, models))))
    chores = [f"Add the repository secret {key}." for key in keys]
    if not default:  # jobs then take the first provider that has a key
        any_of = list(dict.fromkeys(providers.key_names(config)))
        chores.append(f"Add your model's key as the repository secret {' or '.join(any_of)}.")
        keys += any_of
    chores += [chore for model in models for chore in _on_the_runner(model)]
    return Needs(tuple(dict.fromkeys(keys)), tuple(dict.fromkeys(chores)))


def _key(model: Model) -> str | None:
    program = installed_program(model.provider.kind)
    return model.provider.api_key_env or next(iter(program.keys_for(model) if program else ()), None)


def _on_the_runner(model: Model) -> Iterator[str]:
    provider = model.provider
    if provider.command:
        yield f"See that the runner has the program of the provider {model.provider_name}."
    elif program := installed_program(provider.kind):
        yield f"{_BEFORE} installs {program.title}: npm install -g {program.package}"
    if urlsplit(provider.base_url or "").hostname in ("localhost", "127.0.0.1", "::1"):
        yield f"{_BEFORE} starts the server of the provider {model.provider_name}, or use your own runner."
