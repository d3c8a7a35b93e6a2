"""A Redis with a password and TLS."""

import ssl
import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest

from idsieve.workers.errors import BrokerError
from idsieve.workers.requests import Enroll, Search
from idsieve.workers.transport.broker import Broker
from tests.support.deployment import Node, free_port, redis_server, wait_for
from tests.support.faults import kill, log_lines
from tests.support.people import name

PASSWORD = "hunter2/@;db=#"


def certificate(folder):
    folder.mkdir()
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    command += " -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
def secured(tmp_path):
    """Starts the server, and makes URLs for it."""
    port, cert = free_port(), certificate(tmp_path / "tls")
    options = f"--port 0 --tls-port {port} --tls-auth-clients no --requirepass {PASSWORD}".split()
    options += ["--tls-cert-file", str(cert), "--tls-key-file", str(cert.with_name("key.pem"))]

    def url(password=PASSWORD, host="127.0.0.1", trusting=cert):
        return f"rediss://:{quote(password, '')}@{host}:{port}?ssl_ca_certs={trusting}"

    return lambda: redis_server(port, *options), url


def test_jobs_run_over_tls_and_the_password_is_never_logged(tmp_path, secured, people):
    start, url = secured
    node = Node(tmp_path, IDSIEVE_BROKER=url(), IDSIEVE_DEBUG="1")
    with start() as server, node.up("--json", "--concurrency", 1), node.client() as client:
        client.run(Enroll(), people.listing(range(3)))
        kill(server)
        wait_for(lambda: "no broker" in node.log.read_text())
        job = client.detach(Search(), people.listing([1], [1]))
        status = node.run("status", "--json").stdout
        with start():
            assert client.wait(job).found[0].candidates[0].subject == name(1)
    assert "hunter2" not in f"{log_lines(node)}{status}"


def test_an_authority_from_a_plain_openssl_req_is_trusted_as_before_python_313(
    tmp_path, monkeypatch
):
    def strict(*arguments, create=ssl.create_default_context, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    port, authority = free_port(), certificate(tmp_path / "authority")
    command = "openssl req -x509 -CA authority/cert.pem -CAkey authority/key.pem -newkey ec -nodes"
    command += " -pkeyopt ec_paramgen_curve:P-256 -keyout key.pem -out cert.pem -subj /CN=redis"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    options = f"--port 0 --tls-port {port} --tls-auth-clients no".split()
    options += ["--tls-cert-file", f"{tmp_path}/cert.pem", "--tls-key-file", f"{tmp_path}/key.pem"]
    broker = Broker(f"rediss://127.0.0.1:{port}?ssl_ca_certs={authority}", None, None)
    with redis_server(port, *options), closing(broker):
        assert broker.problem() is None
        broker.send("task", "", "queue")  # Celery has connections of its own
        assert broker.redis.llen("queue") == 1


def test_a_wrong_password_or_server_is_refused_with_the_cause(tmp_path, secured, people):
    start, url = secured
    strangers = url(trusting=certificate(tmp_path / "other")), url(host="localhost")
    with start():
        for wrong, cause in (
            (url("hunter2"), "refuses the password"),
            (url(""), "refuses the password"),
            (strangers[0], "not trusted.*ssl_ca_certs"),
            (strangers[1], "not trusted.*use the name or address"),
        ):
            node = Node(tmp_path, IDSIEVE_BROKER=wrong)
            with node.client() as client, pytest.raises(BrokerError, match=cause) as refused:
                client.run(Enroll(), people.listing([0]))
            assert "hunter2" not in str(refused.value)
            with pytest.raises(BrokerError):  # Celery has connections of its own
                Broker(wrong, None, None).send("task", "", "queue")
        refused = Node(tmp_path, IDSIEVE_BROKER=url("hunter2")).run(
            "worker", "--role", "search", status=1
        )
        assert "refuses the password" in refused.stderr
        assert "hunter2" not in refused.stderr
