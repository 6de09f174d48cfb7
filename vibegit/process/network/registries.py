"""The package registries that the user's settings name, or else each package manager's default.

Only the environment and the user's and the system's files count. A model can edit those of a worktree.
"""

import configparser
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from vibegit import hosts
from vibegit.hosts import Host
from vibegit.process.sandbox.config_copies import read, safe_part
from vibegit.process.sandbox.toolchains import settings_files

Setting = tuple[str, str]

_URL = re.compile(r"""https?://[^\s,|"'<>]+""")
_LINE = re.compile(
    r"""^[ \t]*(?:-[ \t]+)?["']?([@\w.-]+(?::registry)?)["']?[ \t]*[=: ][ \t]*(.*)$""", re.MULTILINE
)
_PROXY_KEY = re.compile(r"(?:global\.|http\.|https?-?)?proxy")


@dataclass(frozen=True)
class _PackageManager:
    defaults: str
    variables: str = ""
    """A pattern for the start of its variables' names. What follows is the key."""
    files: str = ""
    """A pattern for the end of its settings files' paths."""
    replacing: str = ""
    """A pattern for the keys that take the default's place, in lower case with `-` for `_`."""
    adding: str = ""


_PYPI = "pypi.org files.pythonhosted.org"
_NPM = "registry.npmjs.org"
_MANAGERS = (
    _PackageManager(_PYPI, "PIP_", r"pip\.conf", r"(.*\.)?index-url", r"(.*\.)?(extra-index-url|find-links)"),
    _PackageManager(
        _PYPI,
        "UV_",
        r"uv\.toml",
        r"(pip\.)?index-url|default-index|index\.default-url",
        r"(pip\.)?(extra-index-url|find-links)|index(\.url)?",
    ),
    _PackageManager(_PYPI, "POETRY_", r"pypoetry/config\.toml", "", r"repositories[.-].*[.-]url"),
    _PackageManager(_NPM, "P?NPM_CONFIG_", r"npmrc|pnpm/rc", "registry", r"@.*:registry"),
    _PackageManager(
        f"registry.yarnpkg.com repo.yarnpkg.com {_NPM}",
        "YARN_",
        r"\.yarnrc(\.yml)?",
        "registry",
        r"@.*:registry|npm-?registry-?server",
    ),
    _PackageManager(
        _NPM, "BUN_CONFIG_", r"bunfig\.toml", r"(install\.)?registry(\.url)?", r"install\.scopes\..*"
    ),
    _PackageManager(_NPM, "COREPACK_", "", "npm-registry"),
    _PackageManager(
        "index.crates.io static.crates.io",
        "CARGO_",
        r"cargo/config(\.toml)?",
        r"source\.crates-io\.replace-with",
        r"source\..*\.registry|registries[.-].*[.-]index",
    ),
    _PackageManager("proxy.golang.org", "(?=GOPROXY$)", "go/env", "goproxy"),
    _PackageManager("sum.golang.org", "(?=GOSUMDB$)", "go/env", "gosumdb"),
    # Their mirrors stand in for single repositories, and a project's own files can name the default again.
    _PackageManager("rubygems.org index.rubygems.org", files=r"\.bundle/config", adding="mirror"),
    _PackageManager("repo.maven.apache.org repo1.maven.org", files=r"\.m2/settings\.xml", adding="mirror"),
    _PackageManager("plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org"),
    _PackageManager("maven.google.com dl.google.com"),
    _PackageManager("api.nuget.org"),
    _PackageManager("repo.packagist.org"),
)

# Variables that name a settings file, with a path of the kind that it stands in for.
_FILE_VARIABLES = {
    "PIP_CONFIG_FILE": "pip.conf",
    "UV_CONFIG_FILE": "uv.toml",
    "NPM_CONFIG_USERCONFIG": "npmrc",
    "NPM_CONFIG_GLOBALCONFIG": "npmrc",
    "GOENV": "go/env",
}


def registries(env: Mapping[str, str]) -> set[Host]:
    found: set[Host] = set()
    files = list(_files(env))
    for manager in _MANAGERS:
        settings = list(_variables(manager, env))
        for kind, in_file in files:
            if manager.files and re.search(f"(?:{manager.files})$", kind):
                settings += in_file
        found |= _hosts(manager, settings)
    return found


def proxy_in_settings(env: Mapping[str, str]) -> str | None:
    """The proxy of a user who has told only a package manager of it."""
    for _, settings in _files(env):
        for key, value in settings:
            if _PROXY_KEY.fullmatch(key) and (url := _URL.search(value)):
                return url[0]
    return None


def _hosts(manager: _PackageManager, settings: list[Setting]) -> set[Host]:
    defaults = {Host(name, 443) for name in manager.defaults.split()}
    replacing = [value for key, value in settings if re.fullmatch(manager.replacing, key) and value]
    adding = [value for key, value in settings if re.fullmatch(manager.adding, key)]
    urls = _URL.findall(" ".join(replacing + adding))
    named = {host for url in urls if (host := hosts.of_url(url))}
    # A default that is spelt out still needs its companions, such as the host of PyPI's files.
    is_spelt_out = named & defaults or any(value in manager.defaults.split() for value in replacing)
    if replacing and not is_spelt_out:
        return named
    return named | defaults


def _variables(manager: _PackageManager, env: Mapping[str, str]) -> Iterator[Setting]:
    for name, value in env.items():
        if manager.variables and (start := re.match(manager.variables, name.upper())):
            yield _key(name[start.end() :]), value


def _files(env: Mapping[str, str]) -> Iterator[tuple[str, list[Setting]]]:
    """Each file's settings, with a path that tells whose file it is."""
    kinds = {path: str(path) for path in settings_files(env)}
    for name, value in env.items():
        if name.upper() in _FILE_VARIABLES:
            kinds[Path(value)] = _FILE_VARIABLES[name.upper()]
        elif name == "CARGO_HOME":
            kinds |= {Path(value, file): "cargo/config" for file in ("config", "config.toml")}
    for path, kind in kinds.items():
        if path.is_absolute() and (text := safe_part(path, read(path))):
            expanded = re.sub(r"\$\{(\w+)\}", lambda found: env.get(found[1], ""), text)
            yield kind, [(_key(key), value) for key, value in _parse(kind, expanded)]


def _parse(kind: str, text: str) -> list[Setting]:
    if kind.endswith(".m2/settings.xml"):
        return [("mirror", url) for url in re.findall(r"<url>([^<]*)</url>", text)]
    if kind.endswith(".bundle/config"):
        return [("mirror", url) for url in re.findall(r": +(.*)", text)]
    try:
        if kind.endswith((".toml", "cargo/config")):
            return list(_flattened("", tomllib.loads(text)))
        if kind.endswith("pip.conf"):
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text)
            return list(_flattened("", {name: dict(section) for name, section in parser.items()}))
    except (tomllib.TOMLDecodeError, configparser.Error):
        return []  # the package manager will say what is wrong with it
    return _LINE.findall(text)


def _flattened(key: str, value: object) -> Iterator[Setting]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if name == "url" and value.get("default") is True:  # how uv marks the index that replaces PyPI
                name = "default-url"
            yield from _flattened(f"{key}.{name}".removeprefix("."), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(key, inner)
    else:
        yield key, str(value)


def _key(name: str) -> str:
    return name.lower().replace("_", "-")
