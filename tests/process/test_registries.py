"""Which registries and which proxy the user's settings name. Nothing here opens a connection."""

import pytest

from vibegit.hosts import Host
from vibegit.process.network.registries import registries
from vibegit.process.network.relay import Upstreams
from vibegit.process.sandbox import toolchains
from vibegit.process.secrets import Secrets

MIRROR = Host("mirror.invalid", 443)
URL = "https://me:password@mirror.invalid/simple"


@pytest.fixture(autouse=True)
def no_system_settings(monkeypatch):
    monkeypatch.setattr(toolchains, "_SYSTEM_SETTINGS", "")


@pytest.fixture
def found(home):
    def find(files=None, **env):
        for name, text in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        return registries({"HOME": str(home), **env})

    return find


def test_with_no_settings_each_manager_has_its_default(found):
    names = "pypi.org files.pythonhosted.org registry.npmjs.org static.crates.io proxy.golang.org"

    assert {Host(name, 443) for name in names.split()} <= found()


@pytest.mark.parametrize(
    "name",
    [
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "UV_DEFAULT_INDEX",
        "UV_INDEX",
        "POETRY_REPOSITORIES_OWN_URL",
        "npm_config_registry",
        "YARN_NPM_REGISTRY_SERVER",
        "BUN_CONFIG_REGISTRY",
        "CARGO_REGISTRIES_OWN_INDEX",
        "GOPROXY",
    ],
)
def test_a_variable_names_a_registry(found, name):
    assert MIRROR in found(**{name: URL})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".config/pip/pip.conf", f"[global]\nextra-index-url =\n  https://a.invalid\n  {URL}\n"),
        ("Library/Application Support/pip/pip.conf", f"[install]\nindex_url: {URL}\n"),
        (".config/uv/uv.toml", f'[[index]]\nurl = "{URL}"\ndefault = true\n'),
        (".config/pypoetry/config.toml", f'[repositories.own]\nurl = "{URL}"\n'),
        (".npmrc", f"@own:registry={URL}\n"),
        (".npmrc", "registry=https://${MIRROR}/\n"),
        (".config/pnpm/rc", f"registry = {URL}\n"),
        (".yarnrc", f'"@own:registry" "{URL}"\n'),
        (".yarnrc.yml", f'npmScopes:\n  own:\n    npmRegistryServer: "{URL}"\n'),
        (".bunfig.toml", f'[install]\nregistry = {{ url = "{URL}" }}\n'),
        (".cargo/config.toml", f'[source.own]\nregistry = "sparse+{URL}"\n'),
        (".config/go/env", f"GOPROXY={URL},direct\n"),
    ],
)
def test_a_settings_file_names_a_registry(found, name, text):
    assert MIRROR in found({name: text}, MIRROR="mirror.invalid")


def test_a_variable_names_the_settings_file(found, home):
    assert MIRROR in found({"other": f"[global]\nindex-url = {URL}\n"}, PIP_CONFIG_FILE=str(home / "other"))


def test_a_mirror_takes_the_place_of_its_managers_default(found):
    allowed = found({".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n'}, GOPROXY=URL)

    assert Host("proxy.golang.org", 443) not in allowed
    assert Host("index.crates.io", 443) not in allowed
    assert Host("pypi.org", 443) in allowed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", f"# registry={URL}\ninit-author-url={URL}\n"),
        (".config/uv/uv.toml", f"index-url = {URL}"),
        (".config/pip/pip.conf", f"index-url = {URL}"),
    ],
)
def test_comments_other_keys_and_broken_files_name_nothing(found, name, text):
    assert MIRROR not in found({name: text})


def test_no_proxy_exempts_a_host_from_the_users_proxy():
    upstreams = Upstreams({"https_proxy": "proxy.invalid:3128", "NO_PROXY": ".inner.invalid"})

    assert upstreams.choose(MIRROR, "https").host == Host("proxy.invalid", 3128)
    assert upstreams.choose(Host("a.inner.invalid", 443), "https") is None


def test_a_proxy_that_only_a_package_manager_knows_is_used(home):
    (home / ".npmrc").write_text("https-proxy=http://proxy.invalid:3128\n")

    assert Upstreams({"HOME": str(home)}).choose(MIRROR, "https").host == Host("proxy.invalid", 3128)


def test_a_socks_proxy_is_not_gone_around():
    with pytest.raises(ConnectionError, match="HTTPS_PROXY"):
        Upstreams({"ALL_PROXY": "socks5://proxy.invalid"}).choose(MIRROR, "https")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            ".m2/settings.xml",
            "<settings><servers><server><username>me</username><password>hunter2</password></server></servers>"
            f"<mirrors><!-- <url>https://old.invalid</url> --><mirror><url>{URL}</url></mirror></mirrors></settings>",
        ),
        (".bundle/config", f'---\nBUNDLE_GEMS__INVALID: "me:hunter2"\nBUNDLE_MIRROR__ALL: "{URL}"\n'),
    ],
)
def test_mavens_and_bundlers_mirrors_are_reached_and_are_all_that_is_copied(found, home, file, text):
    added = found({file: text}) - registries({})
    mounts = toolchains.settings({"HOME": str(home)}, Secrets({}, (), ()))

    assert added == {MIRROR}
    [copy] = [mount.data.decode() for mount in mounts if str(mount.path).endswith(file)]
    assert "https://mirror.invalid/simple" in copy
    assert "hunter2" not in copy
