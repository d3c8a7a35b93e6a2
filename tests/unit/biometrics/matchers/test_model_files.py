import bz2
import hashlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from idsieve.biometrics.errors import ModelError
from idsieve.biometrics.matchers.model_files import (
    cached_file,
    find_models,
    hub_file,
    onnx_session,
)
from idsieve.biometrics.matchers.model_list import MODELS, ModelFile
from idsieve.workers.admin import model_stock

WEIGHTS = b"not really weights" * 100
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IDSIEVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("IDSIEVE_MODELS", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{SHA256}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(server):
    return ModelFile("net.dat", f"{server.url}/net.dat.bz2", SHA256)


def test_racing_builders_see_only_a_whole_file(cache):
    together = threading.Barrier(4)

    def build(path):
        with path.open("wb", buffering=0) as file:
            file.write(b"first half, ")
            together.wait(10)
            file.write(b"second half")

    with ThreadPoolExecutor(4) as pool:
        seen = set(pool.map(lambda _: cached_file("made", build).read_bytes(), range(4)))
    assert seen == {b"first half, second half"}
    assert list(cache.iterdir()) == [cached_file("made", pytest.fail)]
    assert cache.stat().st_mode & 0o077 == 0


def test_an_unwritable_cache_names_the_remedy(cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(ModelError, match="IDSIEVE_CACHE"):
        cached_file("made", pytest.fail)


def test_a_model_is_downloaded_once(server, model):
    server.files["/net.dat.bz2"] = bz2.compress(WEIGHTS)
    assert [find_models([model])[0].read_bytes() for _ in range(2)] == [WEIGHTS] * 2
    assert server.asked == ["/net.dat.bz2"]


@pytest.mark.parametrize(
    "served",
    [b"", b"<html>", bz2.compress(b"other weights"), bz2.compress(WEIGHTS)[:-9]],
    ids=["missing", "a page", "changed", "cut short"],
)
def test_a_bad_download_is_not_kept(server, model, cache, served):
    server.files["/net.dat.bz2"] = served
    with pytest.raises(ModelError, match=r"put net\.dat in a folder, and set IDSIEVE_MODELS"):
        find_models([model])
    assert not list(cache.iterdir())


def test_offline_the_error_lists_every_file(server, model):
    server.shutdown()
    server.server_close()
    other = ModelFile("other.dat", f"{server.url}/other.dat.bz2", SHA256)
    with pytest.raises(ModelError, match=r"no connection.*net\.dat and other\.dat"):
        find_models([model, other])


def test_a_supplied_model_is_checked_and_needs_no_network(server, model, tmp_path):
    (tmp_path / "net.dat").write_bytes(WEIGHTS)
    assert find_models([model]) == [tmp_path / "net.dat"]
    (tmp_path / "net.dat").write_bytes(WEIGHTS[:-1])
    with pytest.raises(ModelError, match="damaged"):
        find_models([model])
    with pytest.raises(ModelError, match="not a usable ONNX model"):
        onnx_session(tmp_path / "net.dat")
    assert not server.asked


def test_the_hub_is_asked_once_and_a_failure_names_the_remedy(server, tmp_path):
    address = "/owner/repo/resolve/main/onnx/net.onnx"
    server.files[address] = WEIGHTS
    script = (
        "from idsieve.biometrics.matchers.model_files import file_hash, hub_file\n"
        "for name in 'net', 'net', 'absent':\n"
        "    print(file_hash(hub_file(f'hf://owner/repo/onnx/{name}.onnx')))"
    )
    # The hub's client reads its settings when it is imported.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hub")}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [SHA256] * 2
    assert server.asked.count(address) == 2  # its headers, then its bytes
    assert "put absent.onnx in a folder" in done.stderr


def test_a_malformed_hub_address_is_refused():
    with pytest.raises(ModelError, match="hf://OWNER/REPO/FILE"):
        hub_file("hf://owner/repo")


def test_models_are_listed_and_fetched_for_an_offline_machine(server, model, monkeypatch, tmp_path):
    plain = ModelFile("plain.onnx", f"{server.url}/plain.onnx", SHA256)
    unneeded = ModelFile("extra.dat", f"{server.url}/extra.dat", SHA256, extra="not_installed")
    monkeypatch.setattr(model_stock, "MODELS", (model, plain, unneeded))
    assert [one.state for one in model_stock.list_models()] == ["missing"] * 3
    server.files["/plain.onnx"] = WEIGHTS
    failed, fetched, passed_over = model_stock.fetch_models(tmp_path / "stick")
    assert "could not be downloaded" in failed.error
    assert (fetched.state, passed_over.state) == ("present", "missing")
    assert server.asked == ["/net.dat.bz2", "/plain.onnx"]
    assert [path.read_bytes() for path in (tmp_path / "stick").iterdir()] == [WEIGHTS]
    (tmp_path / "net.dat").write_bytes(WEIGHTS[1:])
    assert model_stock.list_models()[0].state == "damaged"


def test_the_command_lists_each_file_with_its_licence_and_makes_no_store(node):
    listed = node.json("models")["models"]
    assert [one["name"] for one in listed] == [model.name for model in MODELS]
    assert all(one["licence"] and one["maker"] for one in listed)
    assert [one["name"] for one in listed if one["state"] == "present"] == ["LEADER.weights.h5"]
    assert not node.store.exists()
