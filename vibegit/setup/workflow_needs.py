"""What a job needs for the models that a project names: secrets, programs and servers."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from vibegit.agents import providers
from vibegit.agents.call import Model
from vibegit.agents.installed.registry import installed_program
from vibegit.project.project import Project

_BEFORE = "In the workflow, add a step before vibe's that"


def job_needs(project: Project, default: str | None) -> tuple[list[str], list[str]]:
    """The secrets that the workflow must pass on, and the steps that the user must take."""
    config = project.config
    names = [
        default,
        config.pipeline.second_opinion,
        *(phase.model for phase in config.phases.values()),
        *(role.model for role in project.library.roles.values()),
    ]
    models = [providers.resolve(config, name, project.repo.here.cwd) for name in names if name]
    keys = list(dict.fromkeys(filter(None, map(_key, models))))
    steps = [f"Add the repository secret {key}." for key in keys]
    if not default:  # jobs then take the first provider that has a key
        any_of = list(dict.fromkeys(providers.key_names(config)))
        steps.append(f"Add your model's key as the repository secret {' or '.join(any_of)}.")
        keys += any_of
    steps += [step for model in models for step in _runner_steps(model)]
    return list(dict.fromkeys(keys)), list(dict.fromkeys(steps))


def _key(model: Model) -> str | None:
    program = installed_program(model.provider.kind)
    keys = program.keys_for(model) if program else ()
    return model.provider.api_key_env or next(iter(keys), None)


def _runner_steps(model: Model) -> Iterator[str]:
    provider = model.provider
    if provider.command:
        yield f"See that the runner has the program of the provider {model.provider_name}."
    elif program := installed_program(provider.kind):
        yield f"{_BEFORE} installs {program.title}: npm install -g {program.package}"
    if urlsplit(provider.base_url or "").hostname in ("localhost", "127.0.0.1", "::1"):
        yield f"{_BEFORE} starts the server of the provider {model.provider_name}, or use your own runner."
