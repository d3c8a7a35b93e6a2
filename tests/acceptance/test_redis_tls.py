"""A Redis with a password and TLS."""

import subprocess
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


def test_a_wrong_password_or_server_is_refused_with_the_cause(tmp_path, secured, people):
    start, url = secured
    strangers = url(trusting=certificate(tmp_path / "other")), url(host="localhost")
    with start():
        for wrong, cause in (
            (url("hunter2"), "refuses the password"),
            (url(""), "refuses the password"),
            *((stranger, "not trusted") for stranger in strangers),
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
