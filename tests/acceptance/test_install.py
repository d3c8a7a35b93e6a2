"""The demo runs from a wheel, outside the checkout."""

import shutil
import subprocess
import sys
import tomllib

from tests.support.datasets import ROOT

PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
LAYERS = {name.split(".")[1] for name in PACKAGES if "." in name}
SOURCES = (*LAYERS, "__init__.py", "py.typed", "pyproject.toml", "README.md", "LICENSE")


def test_the_demo_runs_from_a_wheel(node):
    source, site = node.folder / "source", node.folder / "site"
    source.mkdir()
    for part in SOURCES:
        if (ROOT / part).is_dir():
            shutil.copytree(
                ROOT / part, source / part, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / part, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run(pip, check=True)
    shutil.rmtree(source)
    assert {path.name for path in site.iterdir() if "." not in path.name} == {"bin", "idsieve"}

    # The wheel comes first on the path, so the editable install's finder is never asked.
    node.env["PYTHONPATH"] = str(site)
    where = "import idsieve.biometrics as b, idsieve.cli as c; print(b.__file__, c.__file__)"
    found = subprocess.check_output([sys.executable, "-c", where], env=node.env, text=True)
    assert all(path.startswith(str(site)) for path in found.split())
    demo = node.json("demo")
    assert demo["through_redis"]
    returning = [one for one in demo["searches"] if int(one["probe"]) <= 40]
    assert all(one["candidates"][0]["subject"] == one["probe"] for one in returning)
    assert all(one["decision"] != "match" for one in demo["searches"] if one not in returning)
    assert not node.store.exists()
