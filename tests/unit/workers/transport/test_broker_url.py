from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.workers.errors import BrokerError
from idsieve.workers.transport.broker import Broker


@given(
    password=st.text(min_size=1) | st.sampled_from(["a;b", "db=1", "unix://", "ssl_"]),
    form=st.sampled_from(
        ["redis://:{}@h:7/3", "rediss://h:7?db=3&password={}", "redis://:{}@[::1]:7/3"]
    ),
)
def test_celery_and_redis_py_read_one_url_alike(password, form):
    broker = Broker(form.format(quote(password, "")), None, None)
    ours, celerys = broker.redis.get_connection_kwargs(), broker.app.connection_for_write()
    assert (ours["password"], ours["port"], ours["db"]) == (password, 7, 3)
    assert (celerys.password, celerys.port, celerys.virtual_host) == (password, 7, "3")
    assert celerys.hostname == ours["host"]
    assert bool(celerys.ssl) == form.startswith("rediss")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:sec/ret@host",
        "redis://:123/secret@host",
        "redis://sec:1#ret@host",
        "redis://sec:1?ret@host",
        ":secret@host:6379",
        "http://:secret@host",
        "redis://:secret@host?ssl_ca_certs=ca.pem",
        "rediss://:secret@host?ssl_cert_reqs=none",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(BrokerError, match="not a Redis URL") as refused:
        Broker(url, None, None)
    assert "sec" not in str(refused.value)


def test_another_programs_celery_broker_is_not_used(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    assert Broker("redis://h:7", None, None).app.connection_for_write().port == 7
