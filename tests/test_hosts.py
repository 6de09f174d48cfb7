import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibegit import hosts
from vibegit.hosts import Host


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("Example.COM.", Host("example.com")),
        ("db_1:5432", Host("db_1", 5432)),
        ("[0:0::1]:8080", Host("::1", 8080)),
        ("bücher.example", Host("xn--bcher-kva.example")),
    ],
)
def test_a_host_has_one_spelling(text, host):
    assert hosts.parse(text) == host


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("https://me:made-up@example.com/simple", 'such as "example.com:443"'),
        ("*.example.com", "name each host in full"),
        ("example.com:70000", "from 1 to 65535"),
        ("example.com/simple", "is no host or host:port"),
        ("a.example, b.example", "is no host or host:port"),
        ("::1", "[::1]:8080"),
    ],
)
def test_a_wrong_entry_in_the_config_is_explained(scratch, entry, advice):
    ran = scratch.repo(security={"allow_hosts": [entry]}).vibe("run", "Greet", code=2)

    assert "allow_hosts" in ran.err
    assert advice in ran.err
    assert "made-up" not in ran.err


@given(st.text("ab.-:[]/@%*ü01 \n"))
def test_what_is_accepted_reads_back_the_same(text):
    try:
        host = hosts.parse(text)
    except ValueError:
        return
    assert hosts.parse(str(host)) == host
