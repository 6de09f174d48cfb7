import base64
import hashlib
import json
import random
import string
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vibegit.process import vendors
from vibegit.process.secrets import Redactor, Secrets

KEY = "made-up-8f3a1c7e5b"
# Put together here, so that this file holds nothing that a scanner would take for a key.
PEM = (
    "-----BEGIN RSA "
    + "PRIVATE KEY-----\n"
    + ("Qk1" * 21 + "x\n") * 3
    + "Qk1=\n-----END RSA PRIVATE KEY-----"
)
SHAPED = [
    ("an Anthropic key", "sk-ant-" + "api03-" + "aB3_-" * 19),
    ("an OpenAI key", "sk-" + "proj-" + "aB3_" * 30),
    ("an OpenAI key", "sk-" + "aB3" * 16),
    ("an OpenRouter key", "sk-or-" + "v1-" + "a1" * 32),
    ("a Google API key", "AIza" + "aB3_-" * 7),
    ("an AWS access key", "AKIA" + "AB23" * 4),
    ("a GitHub token", "ghp_" + "aB3" * 12),
    ("a GitHub token", "github_pat_" + "aB3_" * 20),
    ("a GitLab token", "glpat-" + "aB3_" * 5),
    ("an npm token", "npm_" + "aB3" * 12),
    ("a Slack token", "xoxb-" + "123456-654321-" + "aB3" * 8),
    ("a private key", PEM),
]


@pytest.mark.parametrize(("description", "key"), SHAPED, ids=[description for description, _ in SHAPED])
def test_a_vendors_key_is_named_and_removed_whole(description, key):
    secrets = Secrets({})
    assert secrets.find(f"key = '{key}'") == description
    assert secrets.redact(f"a \x1b[31m{key}\x1b[0m b") == "a \x1b[31m[redacted]\x1b[0m b"
    assert json.loads(secrets.redact(json.dumps(f"a\n{key}\nb"))) == "a\n[redacted]\nb"


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "AZURE_DEVOPS_EXT_PAT", "MY_LLM"]
)
def test_the_value_of_a_secret_variable_is_named_by_the_variable(name):
    secrets = Secrets({name: KEY}, ["MY_LLM"])
    assert secrets.find(f"x{KEY}x") == f"the value of {name}"
    assert secrets.redact(f"x{KEY}x") == "x[redacted]x"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("API_KEY", "test-key"),
        ("SOME_TOKEN", "1"),
        ("MAX_TOKEN", "1000000000"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-a1b2c3/agent.77"),
        ("TOKEN_FILE", "secrets/token-1.txt"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/account-1.json"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "credentials.json"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "../accounts/service-1"),
        ("TLS_KEY", "certs/server-1.pem"),
        ("DEPLOY_KEY", "deploy/id_ed25519"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_AUTHOR_NAME", "Some Author 2"),
        ("KEYBOARD_LAYOUT", "us-international"),
        ("PWD", "projects/number-1"),
    ],
)
def test_plain_values_paths_and_other_variables_are_no_secrets(name, value):
    assert Secrets({name: value}).find(f"a {value} b") is None


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        '"integrity": "sha512-Zm9vAKIA' + 'AB23AB23AB23AB23YmFy=="',
        'class="task-' + "aB3" * 16 + '"',
        "npm_config_registry hf_hub_download sk-learn APACHE2LICENSE",
        'if line == "-----BEGIN RSA ' + 'PRIVATE KEY-----":',
        "postgres://user:password@localhost/db",
        Path(vendors.__file__).read_text(),
    ],
    ids=range(7),
)
def test_ordinary_code_and_lock_files_hold_no_secret(text):
    assert Secrets({}).find(text) is None


def test_overlapping_secrets_leave_no_remainder():
    secrets = Secrets({"A_KEY": "abcd1234efgh", "B_KEY": "1234efgh5678"})
    assert secrets.redact("<abcd1234efgh5678>") == "<[redacted]>"


def test_the_password_in_a_url_is_a_secret():
    assert Secrets({"DB": "pg://me:s3cr3t-pw@db/x"}).redact("s3cr3t-pw") == "[redacted]"


def test_a_value_is_found_url_encoded():
    assert Secrets({"A_KEY": "/b64+v4lue/here="}).redact("%2Fb64%2Bv4lue%2Fhere%3D") == "[redacted]"


def test_a_line_of_a_long_value_is_found_by_itself():
    line = "aB3" * 12
    assert Secrets({"A_KEY": f"x\n{line}\ny"}).redact(f"> {line}") == "> [redacted]"


AWKWARD = 'nu09é"\\\n,: '


@given(
    st.text(AWKWARD, max_size=4), st.text(AWKWARD, max_size=4), st.text(AWKWARD, max_size=6), st.booleans()
)
def test_redacted_json_stays_valid_and_loses_the_value(before, after, around, ascii_only):
    value = f"{before}k3y-m4de-up{after}"
    text = json.dumps([around + value + around, 12, {"a": around}], ensure_ascii=ascii_only)
    parsed = json.loads(Secrets({"A_KEY": value}).redact(text))
    assert "m4de" not in parsed[0]
    assert parsed[1:] == [12, {"a": around}]


@pytest.mark.parametrize(
    ("value", "document"),
    [
        ("n0t-a-real-key", "\n0t-a-real-key"),
        ("e9-made-up-key", "é-made-up-key"),
        ('made": "up-1', {"made": "up-1"}),
    ],
)
def test_a_match_across_an_escape_or_a_quote_leaves_json_valid(value, document):
    assert "[redacted]" in str(json.loads(Secrets({"A_KEY": value}).redact(json.dumps(document))))


@given(
    st.lists(st.sampled_from([KEY, PEM, SHAPED[0][1], "\n", "word", "y" * 9000]), max_size=8),
    st.integers(7, 9000),
)
def test_redacting_in_pieces_gives_the_same_as_all_at_once(parts, size):
    secrets, text = Secrets({"A_KEY": KEY}), " ".join(parts)
    redactor, size = Redactor(secrets), max(size, len(text) // 100)
    pieces = [redactor.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + redactor.finish() == secrets.redact(text)


def encode(text):
    return base64.b64encode(text.encode()).decode()


def wrap(text, width=64, between="\n"):
    return between.join(textwrap.wrap(text, width, break_on_hyphens=False))


ENCODINGS = {
    "alone": encode,
    "basic": lambda key: "Authorization: Basic " + encode(f"ci:{key}"),
    "url-safe": lambda key: base64.urlsafe_b64encode(f"???>>>{key} ???".encode()).decode().rstrip("="),
    "after a word": lambda key: "token_" + encode(key),
    "wrapped": lambda key: wrap(encode("a setting, and then: " * 2 + key + "\n")),
    "indented": lambda key: "data: |\r\n  " + wrap(encode(key), 20, "\r\n  ") + "\r\nnext: 1",
    "escaped": lambda key: json.dumps(wrap(encode("a setting, and then: " * 2 + key))),
    "twice": lambda key: encode(json.dumps({"auth": encode(f"ci:{key}")})),
}


@pytest.mark.parametrize("how", ENCODINGS)
def test_a_key_is_found_in_base64(how):
    secrets = Secrets({"A_KEY": KEY})
    for description, key in [("the value of A_KEY", KEY), *SHAPED]:
        text = ENCODINGS[how](key)
        assert secrets.find(text) == f"{description}, in base64"
        assert secrets.find(secrets.redact(text)) is None


@given(st.text("ab:é", max_size=7), st.text("ab:é", max_size=7), st.integers(16, 80))
def test_an_encoded_value_is_removed_whole_at_any_alignment(before, after, width):
    def redacted(value):
        text = wrap(encode(before + value + after), width)
        return Secrets({"A_KEY": value}).redact(f"x: {text}\nnext_setting: 1")

    assert redacted(KEY) == redacted(KEY[::-1].upper())
    assert redacted(KEY).endswith("\nnext_setting: 1")


@settings(max_examples=25)
@given(st.integers(0, 40_000), st.integers(20, 5000), st.sampled_from(["\n", "\\n"]))
def test_wrapped_base64_is_redacted_in_pieces(lead, size, between):
    secrets, size = Secrets({}), max(size, lead // 8)
    text = wrap(encode("." * lead + SHAPED[0][1] + "." * lead), 76, between) + "\nend\n"
    redactor = Redactor(secrets)
    pieces = [redactor.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "[redacted]" in secrets.redact(text)
    assert "".join(pieces) + redactor.finish() == secrets.redact(text)


def test_random_base64_holds_no_secret():
    assert (
        Secrets({"A_KEY": KEY}).find(base64.encodebytes(random.Random(1).randbytes(200_000)).decode()) is None
    )


PLACEHOLDERS = [
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AKIA" + "I44QH8DHBEXAMPLE",
    "AKIA" + "X" * 16,
    "ghp_" + "x" * 36,
    "ghp_" + "1234567890abcdefghijklmnopqrstuvwxyz",
    "gho_" + "16C7e42F292c6912E7710c838347Ae178B4a",
    "sk-ant-" + "api03-your-api-key-goes-here",
    "sk-ant-" + "api03-fake-key-for-tests-only",
    "xoxb-" + "000000000000-000000000000-" + "X" * 24,
    "AIza" + "SyDUMMY" + "0" * 28,
]


@pytest.mark.parametrize("key", PLACEHOLDERS)
def test_a_placeholder_is_no_secret(key):
    assert Secrets({}).find(f"{key} {encode(key)}") is None


@pytest.mark.parametrize("key", PLACEHOLDERS[:3])
def test_a_variables_value_is_a_secret_whatever_it_looks_like(key):
    assert Secrets({"A_KEY": key}).find(key) == "the value of A_KEY"


def test_a_word_added_to_a_real_key_does_not_make_it_a_placeholder():
    assert Secrets({}).find(SHAPED[0][1] + "-example-xxxxxxxx")


def test_no_random_key_of_the_shortest_shape_is_taken_for_a_placeholder():
    chance, secrets = random.Random(1), Secrets({})
    keys = ["AKIA" + "".join(chance.choices(string.ascii_uppercase + "234567", k=16)) for _ in range(3000)]
    assert len(secrets.spans(" ".join(keys))) == len(keys)


@pytest.mark.parametrize("as_digest", [False, True])
@pytest.mark.parametrize("value", [KEY, SHAPED[4][1]])
def test_an_allowed_value_is_no_secret_and_others_still_are(value, as_digest):
    entry = f"sha256:{hashlib.sha256(value.encode()).hexdigest()}" if as_digest else value
    secrets = Secrets({"A_KEY": value}, allowed=[entry])
    assert secrets.redact(f"{value} {encode(value)} {SHAPED[5][1]}") == f"{value} {encode(value)} [redacted]"
