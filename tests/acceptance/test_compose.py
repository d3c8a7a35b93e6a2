"""The compose file, without an engine: compose reads it, and its commands run on this machine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
import yaml

from idsieve import Client
from tests.support.datasets import ROOT
from tests.support.deployment import Node, free_port, running, wait_for
from tests.support.faults import log_lines
from tests.support.people import name
from tests.support.serving import serving

SECRETS = {"IDSIEVE_REDIS_PASSWORD": "5e" * 32, "IDSIEVE_CLUSTER_KEY": "c1" * 32}
WORKERS = ("search", "enroll", "extract")
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services():
    text = (ROOT / "docker-compose.yml").read_text()
    text = re.sub(r"\$\{(\w+):\?[^}]+\}", lambda found: SECRETS[found[1]], text)
    return yaml.safe_load(text.replace("$$", "$"))["services"]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_compose_accepts_the_file_only_with_its_secrets(tmp_path, services):
    def config(variables):
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
        command = ["docker-compose", "--profile", "cli", "config", "--format", "json"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    for missing in SECRETS:
        refused = config(SECRETS | {missing: ""})
        assert refused.returncode
        assert missing in refused.stderr and "openssl rand" in refused.stderr
    read = json.loads(config(SECRETS | {"IDSIEVE_KEY": "k"}).stdout)["services"]
    assert {n: s["command"] for n, s in read.items()} == {
        n: s["command"] for n, s in services.items()
    }
    assert {n for n, s in read.items() if s["environment"].get("IDSIEVE_KEY")} == {
        "search",
        "enroll",
        "web",
        "cli",
    }


def test_only_the_desk_is_published_on_loopback_and_nothing_runs_as_root(services):
    (published,) = (port for service in services.values() for port in service.get("ports", []))
    assert published.startswith("127.0.0.1:") and published in services["web"]["ports"]
    assert services["redis"]["user"] == "redis"
    assert re.findall(r"^USER (\w+)", DOCKERFILE, re.M) == ["idsieve"]
    owned = re.search(r"--owner idsieve --mode 700 (.+)", DOCKERFILE)[1].split()
    for variable in ("IDSIEVE_STORE", "IDSIEVE_CACHE", "NUMBA_CACHE_DIR"):
        assert re.search(rf"{variable}=(/\w+)", DOCKERFILE)[1] in owned


@pytest.mark.cluster
def test_the_files_own_commands_enroll_and_search(tmp_path, services, people):
    port = str(free_port())

    def container(service):
        variables = {k: v for k, v in services[service]["environment"].items() if v}
        variables["IDSIEVE_BROKER"] = variables["IDSIEVE_BROKER"].replace(
            "redis:6379", f"127.0.0.1:{port}"
        )
        has_store = "store:/store" in services[service]["volumes"]
        return Node(tmp_path / ("home" if has_store else service), **variables)

    def healthy(service):
        kind, program, *words = services[service]["healthcheck"]["test"]
        assert (kind, program) == ("CMD", "idsieve")
        return nodes[service].run(*words, status=None).returncode == 0

    def redis_is_healthy(environment):
        _, program, *words = redis["healthcheck"]["test"]
        done = subprocess.run([program, "-p", port, *words], env=environment, capture_output=True)
        return done.returncode == 0

    redis, nodes = services["redis"], {one: container(one) for one in (*WORKERS, "web", "cli")}
    environment = os.environ | redis["environment"]
    command = [*redis["entrypoint"], *redis["command"], "--bind", "127.0.0.1", "--port", port]
    with ExitStack() as stack:
        stack.enter_context(running(command, env=environment, stdout=subprocess.DEVNULL))
        wait_for(lambda: redis_is_healthy(environment))
        assert not redis_is_healthy(os.environ), "Redis must ask for the password"
        for service in WORKERS:
            assert service != "enroll" or not healthy(service)
            stack.enter_context(nodes[service].process(*services[service]["command"]))
            wait_for(lambda: "ready" in nodes["search"].log.read_text())  # as `depends_on` does
        wait_for(lambda: nodes["cli"].workers() == 3)
        assert all(map(healthy, WORKERS))
        assert nodes["cli"].json("enroll", people.manifest(range(5)))["subjects"] == 5
        found = nodes["cli"].json("search", "--palm", people.file(3, 1))
        assert found["candidates"][0]["subject"] == name(3)
        assert nodes["cli"].json(*services["cli"]["command"])["subjects"] == 5
        words = [
            re.sub(r"^0\.0\.0\.0$", "127.0.0.1", word) for word in services["web"]["command"][1:]
        ]
        url = stack.enter_context(serving(nodes["web"], *words))
        check = services["web"]["healthcheck"]["test"][-1].replace("http://127.0.0.1:8000", url)
        subprocess.run([sys.executable, "-c", check], check=True, env={})
        token = nodes["cli"].json("token", "create", "kiosk", "--role", "clerk")["token"]
        with Client(url, token=token) as client:
            assert client.search(palm=people.file(3, 2)).candidates[0].subject == name(3)
    assert not nodes["extract"].store.exists()
    for service in WORKERS:
        assert not [s for s in SECRETS.values() if s in str(log_lines(nodes[service]))]
