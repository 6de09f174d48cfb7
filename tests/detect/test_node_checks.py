import json

import pytest

from tests.support.folders import folder_of, workflow
from vibegit.detect import node

TEST = "CI=true npm run test"
DIRECT = 'export PATH="$PWD/node_modules/.bin:$PATH" && '


def package(folder="", scripts=None, **fields):
    return {
        f"{folder}package.json": json.dumps({"name": folder.strip("/"), "scripts": scripts or {}, **fields})
    }


def found(files, folder="."):
    return node.commands(folder_of(files).below(folder))


@pytest.mark.parametrize(
    ("scripts", "checks"),
    [
        ({"lint": "eslint --fix .", "lint:check": "eslint ."}, ["npm run lint:check"]),
        ({"lint": "eslint --fix . && prettier -w ."}, [DIRECT + "eslint . && prettier . --check"]),
        ({"lint": "run-s lint:*", "lint:a": "tsc", "lint:b": "doctoc ."}, ["npm run lint:a"]),
        (
            {"test": "npm run format && npm run unit", "format": "tidy && xo --fix", "unit": "ava"},
            ["CI=true npm run unit"],
        ),
        ({"test": "jest -u"}, [DIRECT.replace("export", "export CI=true") + "jest"]),
        ({"test": "ava", "pretest": "prettier -w ."}, [DIRECT.replace("export", "export CI=true") + "ava"]),
        ({"test": "tsc && sed -i s/a/b/ dist/*.js && ava"}, [TEST]),
    ],
)
def test_no_check_rewrites_files(scripts, checks):
    assert list(found(package("", scripts)).checks) == checks


SCRIPTS = {
    "build": "tsc",
    "test": "npm run test:unit && npm run test:e2e",
    "test:unit": "jest",
    "test:cov": "jest --coverage",
    "test:e2e": "playwright test",
    "lint": "eslint .",
    "style": "prettier --check .",
}


@pytest.mark.parametrize(
    ("steps", "checks"),
    [
        (["npm run test:cov", "npm run test:unit", "npm run test:e2e"], ["CI=true npm run test:unit"]),
        (["npm run style", "npm run test:unit -- -i"], ["CI=true npm run test:unit -- -i", "npm run style"]),
        (["npm run test:unit -- --shard=1/2"], ["CI=true npm run test:unit"]),
        (["npm run build", "npm run test:unit"], ["npm run build && CI=true npm run test:unit"]),
        (
            ["npm run test:unit", "npx eslint src", "npx oxlint"],
            ["CI=true npm run test:unit", DIRECT + "eslint src"],
        ),
    ],
)
def test_the_checks_are_those_of_ci_that_work_offline(steps, checks):
    files = package("", SCRIPTS, devDependencies={"eslint": "9"}) | workflow(*steps)
    assert list(found(files).checks) == checks


def test_npm_gets_the_option_that_ci_needs_to_install():
    commands = found(package() | {"package-lock.json": ""} | workflow("npm ci --legacy-peer-deps"))
    assert commands.setup == ("npm ci --legacy-peer-deps",)
    assert commands.lock[0].endswith(" --legacy-peer-deps")


MEMBERS = (
    package("app/", {"test": "ava"}, dependencies={"lib": "*", "plain": "*"})
    | package("lib/", {"build": "tsc"}, main="dist/index.js")
    | package("plain/", {"build": "tsc", "test": "ava"}, main="index.js")
    | {"plain/index.js": ""}
)


@pytest.mark.parametrize(
    ("root", "program"),
    [
        (package(workspaces=["*"]) | {"package-lock.json": ""}, "npm"),
        (package(workspaces={"packages": ["**"]}) | {"yarn.lock": ""}, "yarn"),
        (package() | {"pnpm-workspace.yaml": "packages: ['./*']", "pnpm-lock.yaml": ""}, "pnpm"),
    ],
)
def test_a_member_installs_with_the_workspace_and_builds_what_it_needs(root, program):
    member, whole = found(root | MEMBERS, "app"), found(root | MEMBERS)
    assert member.setup == whole.setup
    assert member.lock == whole.lock
    assert member.checks == (f"cd app && (cd ../lib && {program} run build) && CI=true {program} run test",)


def test_the_root_covers_the_members_that_its_own_tests_miss():
    assert found(package("", {"test": "vitest run"}, workspaces=["*"]) | MEMBERS).checks == (TEST,)
    assert found(package("", {"test": "node t.js"}, workspaces=["*"]) | MEMBERS).checks == (
        TEST,
        f"(cd lib && npm run build) && {TEST} --workspaces --if-present",
    )


def test_a_member_with_no_tests_is_left_to_the_root():
    assert found(package("", {"test": "vitest"}, workspaces=["*"]) | MEMBERS, "lib").checks == ()


def test_a_folder_that_the_workspace_excludes_installs_by_itself():
    files = package(workspaces=["*", "!app"]) | MEMBERS
    assert found(files, "app").setup == ("cd app && npm install --no-package-lock",)


def test_a_path_dependency_is_installed_and_built():
    files = MEMBERS | package("app/", {"test": "ava"}, dependencies={"lib": "file:../lib"})
    commands = found(files, "app")
    assert commands.setup == tuple(f"cd {name} && npm install --no-package-lock" for name in ("lib", "app"))
    assert commands.checks == (f"cd app && (cd ../lib && npm run build) && {TEST}",)
