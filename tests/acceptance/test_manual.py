"""The manual's examples for programmers, run as they are written."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.datasets import ROOT
from tests.support.serving import new_token, serving


@pytest.fixture
def folder(node, people):
    shutil.copy(people.file(1), node.folder / "first.png")
    shutil.copy(people.file(1, 1), node.folder / "visitor.png")
    (node.folder / "palms" / "008").mkdir(parents=True)
    shutil.copy(people.file(2), node.folder / "palms" / "008")
    return node.folder


def test_the_python_examples(node, folder):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=node.env)
    assert printed.decode().splitlines()[:3] == ["007 {'site': 'north'}", "verified", "1 [] []"]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_curl_examples(node, folder):
    script = "\n".join(re.findall(r"^curl .*", (ROOT / "docs/http.md").read_text(), re.M))
    variables = {"TOKEN": new_token(node, "kiosk", "clerk"), "PATH": os.environ["PATH"]}
    with serving(node) as url:
        variables["API"] = f"{url}/v1/galleries/default"
        printed = subprocess.check_output(script, shell=True, cwd=folder, env=variables, text=True)
    assert '"decision":"match"' in printed and '"verified":true' in printed
    assert '"fields":{"site":"north"}' in printed
