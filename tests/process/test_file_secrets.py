"""The values of a settings file are secrets by their names."""

import pytest

from vibegit.process.secrets import Secrets

VALUE = "plum-orchard-4417"


def learnt(name, data):
    secrets = Secrets({})
    secrets.learn_file(name, data)
    return secrets


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "DB_PASSWORD=%s\r\nA=b\r\n"),
        (".env", "A=b\nexport API_TOKEN = %s # for tests\n"),
        (".env", "A=\"b\"\nAPI_TOKEN='%s'\n"),
        (".env", "DATABASE_URL=postgres://app:%s@localhost/app\n"),
        ("a.json", '{"user":"x","db":{"accessKey":"%s"}}'),
        ("a.yml", "db:\n  password: %s\n"),
        ("a.yml", "db:\n  secret: |\n    %s\n  user: x\n"),
        ("a.yml", "hosts:\n  - redis://:%s@localhost\n"),
        ("a.properties", "spring.datasource.password=%s\n"),
        ("a.xml", "<server><id>x</id> <password>%s</password></server>"),
        (".npmrc", "//example.com/:_authToken=%s\nfund=false\n"),
        (".netrc", "machine example.com login me password %s\n"),
        ("config/master.key", "%s\n"),
        ("local.php", "return ['api_key' => '%s'];"),
    ],
)
def test_a_secret_is_found_in_each_format(name, text, encoding):
    assert learnt(name, (text % VALUE).encode(encoding)).redact(f"<{VALUE}>") == "<[redacted]>"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_NAME", VALUE),
        ("DB_PASSWORD", "postgres"),
        ("KEY_FILE", "certs/server.pem"),
        ("API_TOKEN", "${OTHER_VARIABLE}"),
        ("SECRET_KEY", 'os.environ["SECRET_KEY"]'),
    ],
)
def test_other_values_are_left_alone(name, value):
    assert learnt(".env", f"{name}={value}\nA=b\n".encode()).find(value) is None
