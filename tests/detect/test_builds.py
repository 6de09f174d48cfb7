"""CMake, Make, autotools, Maven, Gradle, Ruby, and the workspaces of Cargo and Go, as text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.folders import folder_of
from vibegit.config import Commands
from vibegit.detect.ecosystems import detect
from vibegit.detect.packages import Packages

CMAKE = "project(Lib C)\nenable_testing()\n"
MAKE = "test:\n\t./run\n"


def found(files, folder="."):
    return detect(folder_of(files).below(folder))


def ci(*lines):
    steps = "".join(f"      - run: {line}\n" for line in lines)
    return {
        ".github/workflows/ci.yml": f"on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    }


def switches(files):
    return [word for word in found(files).checks[0].split() if word.startswith("-D")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ('option(LIB_BUILD_TESTS "Tests (all)" OFF)', ["-DLIB_BUILD_TESTS=ON"]),
        ('OPTION(${PROJECT_NAME}_BuildTests\n  "# a"\n)', ["-DLib_BuildTests=ON"]),
        ('set(ENABLE_UNIT_TESTS OFF CACHE BOOL "")', ["-DENABLE_UNIT_TESTS=ON"]),
        ('option(BUILD_TESTING "" OFF)\noption(LIB_TEST "" ${TOP})', ["-DBUILD_TESTING=ON", "-DLIB_TEST=ON"]),
        ('option(LIB_WITHOUT_TESTS "" ON)', ["-DLIB_WITHOUT_TESTS=OFF"]),
        ('option(LIB_TESTS "" ON)\noption(LIB_ODD_TESTS "" OFF)', []),
        ('option(LIB_FUZZ_TESTS "" OFF)\noption(LIB_TEST_WITH_VALGRIND "" OFF)', []),
        ('# option(A_TESTS "" OFF)\n#[[\noption(B_TESTS "" OFF)\n]]', []),
        ("include(Options)\nadd_subdirectory(third_party/x)", ["-DLIB_TESTS=ON"]),
    ],
)
def test_cmake_switches_on_the_ordinary_tests_alone(options, expected):
    others = {
        "cmake/Options.cmake": 'option(LIB_TESTS "")',
        "third_party/x/CMakeLists.txt": 'option(X_TESTS "")',
    }

    assert switches({"CMakeLists.txt": CMAKE + options, **others}) == expected


def test_cmake_takes_the_further_tests_that_ci_switches_on():
    files = {"CMakeLists.txt": CMAKE + 'option(LIB_TESTS "" ON)\noption(LIB_ODD_TESTS "" OFF)'}

    assert switches(files | ci("cmake -B b -DLIB_ODD_TESTS=ON")) == ["-DLIB_ODD_TESTS=ON"]


def test_ctest_starts_in_the_folder_that_enabled_testing():
    files = {"CMakeLists.txt": "project(a)\nadd_subdirectory(test)", "test/CMakeLists.txt": "include(CTest)"}

    assert "cd vibe-build/test && ctest" in found(files).checks[0]


def test_tests_that_are_left_out_of_the_default_build_are_built():
    text = CMAKE + "add_executable(a_test EXCLUDE_FROM_ALL a.c)\nadd_custom_target(tests DEPENDS a_test)"

    assert "--target tests && cd vibe-build && ctest" in found({"CMakeLists.txt": text}).checks[0]


def test_cmake_with_no_tests_gives_way_to_make_and_otherwise_only_builds():
    files = {"CMakeLists.txt": "project(a)"}

    assert found(files | {"Makefile": MAKE}).checks == ("make test",)
    assert "cmake --build" in found(files).checks[0]
    assert "ctest" not in found(files).checks[0]


def test_ci_chooses_between_cmake_and_make():
    files = {"CMakeLists.txt": CMAKE, "Makefile": MAKE}

    assert "ctest" in found(files).checks[0]
    assert "ctest" in found(files | ci("cmake .", "make test")).checks[0]
    assert found(files | ci("make", "make test")).checks == ("make && make test",)


def test_cmake_downloads_in_set_up():
    commands = found({"CMakeLists.txt": CMAKE + "FetchContent_Declare(a URL b)"})

    assert commands.setup[0].endswith("cmake -B vibe-build -DFETCHCONTENT_UPDATES_DISCONNECTED=ON")


@pytest.mark.parametrize(
    "files",
    [
        {"CMakeLists.txt": CMAKE + "add_subdirectory(sub)", "sub/CMakeLists.txt": CMAKE},
        {"sub/CMakeLists.txt": "enable_testing()"},
        {"Makefile": "test:\n\t$(MAKE) -C sub test\n", "sub/Makefile": MAKE},
        {"sub/Makefile": f"include ../rules.mk\n{MAKE}"},
    ],
)
def test_a_part_of_a_build_is_no_project(files):
    assert found(files, "sub") == Commands()


def test_a_project_beside_another_is_checked_in_its_folder():
    commands = found({"CMakeLists.txt": CMAKE, "sub/CMakeLists.txt": CMAKE}, "sub")

    assert commands.setup == ("cd sub && mkdir -p vibe-build",)
    assert commands.checks[0].startswith("cd sub && ")


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"Makefile": "check:\n\t./run\n"}, ["make check"]),
        ({"Makefile": "\ufefftest:\r\n\t./run\r\n"}, ["make test"]),
        ({"Makefile": f"{MAKE}check:\n\t./all\n", **ci("make -j2 check")}, ["make check"]),
        ({"Makefile": MAKE, "test/a.c": ""}, ["make --always-make test"]),
        ({"Makefile": f".PHONY: test\n{MAKE}", "test/a.c": "", "release.py": ""}, ["make test"]),
        ({"Makefile": "test: fmt\n\t./run\nfmt:\n\tclang-format -i a.c\n"}, []),
        ({"Makefile": "test:\n\t@echo none yet\n"}, []),
        ({"Makefile": "test:\n\t-./run\n"}, []),
        ({"Makefile": "test:\n\tcd libs/a && npm test\n", "libs/a/package.json": "{}"}, []),
        ({"Makefile": MAKE, "go.mod": ""}, ["go vet ./...", "go test ./..."]),
        ({"Justfile": "test:\n    ./run\n"}, ["just test"]),
        ({"configure": "", "Makefile.in": MAKE, "Makefile": "all:\n\techo configure first\n"}, []),
        ({"configure.ac": "", "Makefile.am": "bin_PROGRAMS = a"}, []),
    ],
)
def test_a_task_runners_target_counts_if_it_only_checks_and_nothing_else_does(files, checks):
    assert list(found(files).checks) == checks


def test_automake_builds_outside_the_sources():
    [line] = found({"configure.ac": "", "Makefile.am": "", "tests/Makefile.am": "TESTS = a"}).checks

    assert line.startswith("autoreconf --install && cd vibe-build && ../configure && ")
    assert "make check" in line


@pytest.mark.parametrize(
    ("files", "own"),
    [
        (
            {"Cargo.toml": '[workspace]\nmembers = ["libs/*"]', "Cargo.lock": "", "libs/a/Cargo.toml": ""},
            "cd libs/a && cargo test --offline",
        ),
        ({"go.work": "use (\n  ./libs/a // b\n)", "libs/a/go.mod": ""}, "cd libs/a && go test ./..."),
        (
            {
                "pom.xml": "<module>libs</module>",
                "libs/pom.xml": "<module>a</module>",
                "libs/a/pom.xml": "",
                "mvnw": "",
            },
            "./mvnw --batch-mode --offline --fail-at-end --projects ./libs/a --also-make test",
        ),
        (
            {"settings.gradle.kts": "", "libs/a/build.gradle.kts": "", "gradlew": ""},
            "./gradlew --no-daemon --console=plain --offline --continue --project-dir ./libs/a cleanTest test",
        ),
    ],
)
def test_a_member_installs_as_its_workspace_does_and_is_covered_by_it(files, own):
    whole, member = found(files), found(files, "libs/a")

    assert (member.setup, member.lock) == (whole.setup, whole.lock)
    assert member.checks[-1] == own
    assert Packages(folder_of(files)).commands(".", ["libs/a/x"]) == whole


@pytest.mark.parametrize(
    ("files", "own"),
    [
        ({"Cargo.toml": '[workspace]\nexclude = ["a"]', "a/Cargo.toml": ""}, "cd a && cargo test --offline"),
        (
            {"Cargo.toml": '[workspace]\ndefault-members = ["b"]', "a/Cargo.toml": ""},
            "cd a && cargo test --offline",
        ),
        ({"go.work": "use ./b", "a/go.mod": ""}, "cd a && GOWORK=off go test ./..."),
        (
            {"pom.xml": "<!-- <module>a</module> -->", "a/pom.xml": ""},
            "cd a && mvn --batch-mode --offline --fail-at-end test",
        ),
    ],
)
def test_what_the_workspaces_checks_leave_out_is_checked_by_itself(files, own):
    assert own in Packages(folder_of(files)).commands(".", ["a/x"]).checks


def test_maven_and_gradle_go_as_far_as_ci_and_never_install_or_format():
    pom = "<plugin><artifactId>spotless-maven-plugin</artifactId><goal>apply</goal></plugin>"

    assert found({"pom.xml": pom} | ci("mvn -B install")).checks == (
        "mvn --batch-mode -Dspotless.apply.skip --offline --fail-at-end verify",
    )
    assert found({"pom.xml": ""} | ci("mvn install -DskipTests", "mvn test")).checks[0].endswith(" test")
    assert found({"build.gradle": ""} | ci("./gradlew build")).checks[0].endswith(" check")


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({".rspec": "", "spec/a_spec.rb": "", ".rubocop.yml": ""}, ["rspec"]),
        ({".rspec": "", "spec/a_spec.rb": "", **ci("bundle exec rubocop -A")}, ["rspec", "rubocop"]),
        ({"Rakefile": "Rake::TestTask.new(:test)\ntask default: %i[test rubocop]"}, ["rake test", "rubocop"]),
        ({"Rakefile": "Minitest::TestTask.create\r\n", "spec/a_spec.rb": ""}, ["rake test"]),
        ({"bin/rails": "", "test/models/a_test.rb": ""}, ["bin/rails test"]),
        (
            {"test/test_a.rb": ""},
            ["""ruby -Ilib -Itest -e 'Dir["./test/**/{test_*.rb}"].sort.each { |file| require file }'"""],
        ),
    ],
)
def test_ruby_runs_its_tests_and_a_linter_that_it_must_pass(files, checks):
    assert list(found({"Gemfile": "", **files}).checks) == [f"bundle exec {line}" for line in checks]


def test_a_gemfile_for_a_site_of_docs_installs_nothing():
    assert found({"Gemfile": 'gem "jekyll"'}) == Commands()


FILES = (
    "CMakeLists.txt Makefile justfile Makefile.am configure pom.xml build.gradle Rakefile go.work Cargo.toml"
)
PIECES = [
    CMAKE,
    MAKE,
    "add_subdirectory(",
    "include(",
    "file(RENAME ",
    "option(",
    "<module>",
    "</module>",
    "use ",
]
PIECES += ["..", "/", "a", ")", '"', "\n", "\0", "${", "$(MAKE) -C ", " "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.sampled_from([f"{at}{name}" for at in ("", "a/") for name in FILES.split()]), TEXTS)
)
def test_broken_build_files_raise_nothing(files):
    assert isinstance(Packages(folder_of(files)).commands("a", files), Commands)
