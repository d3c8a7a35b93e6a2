import ast
import graphlib
import runpy
import subprocess
import sys
import tomllib

import pytest
import typer

from idsieve.cli import main
from tests.support.datasets import ROOT

MAY_IMPORT = {
    "cli": {"workers", "biometrics", "web"},  # for the names of options, and to start the server
    "web": {"workers", "biometrics"},
    "workers": {"storage", "biometrics"},
    "storage": set(),
    "biometrics": set(),
}
ONLY_IN = {
    "cli": {"typer", "rich"},
    "web": {"fastapi", "starlette", "uvicorn"},
    "workers": {"celery", "kombu", "redis"},
    "storage": {"sqlcipher3", "sqlite3", "sqlite_utils"},
}


def imports(path):
    """Each import, as ("idsieve", layer, ...) for a relative one."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ("idsieve", *package)[: len(package) + 2 - node.level] if node.level else ()
            module = (*base, *(node.module or "").split("."))
            assert node.level or module[0] != "idsieve", f"{path} must import relatively"
            yield from ((*filter(None, module), alias.name) for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for first, second, *_ in ((*name, "") for name in imports(path)):
            if first == "idsieve":
                assert second in {layer, *MAY_IMPORT[layer]}, f"{path} imports {second}"
            for owner, libraries in ONLY_IN.items():
                assert first not in libraries or owner == layer, f"{path} imports {first}"


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for type checking count too."""
    paths = {
        ("idsieve", *path.relative_to(ROOT).with_suffix("").parts): path
        for layer in MAY_IMPORT
        for path in (ROOT / layer).rglob("*.py")
    }

    def module(name):
        tries = name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__")
        return next((".".join(one) for one in tries if one in paths), None)

    graph = {".".join(name): {*map(module, imports(path))} - {None} for name, path in paths.items()}
    assert "idsieve.storage.database" in graph["idsieve.workers.settings"]
    graphlib.TopologicalSorter(graph).prepare()  # its error lists the circle


def test_no_test_imports_a_benchmark():
    for path in (ROOT / "tests").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None), *(alias.name for alias in node.names)]
                assert "benchmarks" not in {str(name).split(".")[0] for name in names}, path


def test_all_sql_is_in_storage():
    for layer in ("cli", "web", "workers", "biometrics"):
        for path in (ROOT / layer).rglob("*.py"):
            assert "db.execute" not in path.read_text(), path


def test_the_wheel_lists_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    found = {
        ".".join(("idsieve", *path.parent.relative_to(ROOT).parts))
        for layer in MAY_IMPORT
        for path in (ROOT / layer).rglob("__init__.py")
    }
    assert set(settings["tool"]["setuptools"]["packages"]) == {"idsieve", *found}


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, idsieve.cli.main as cli; cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {
        "numpy",
        "numba",
        "PIL",
        "celery",
        "redis",
        "sqlite_utils",
        "rich.console",
        "fastapi",
    } & set(loaded)


def test_a_command_is_listed_with_its_module():
    every = typer.main.get_command(main.build_app()).commands
    assert set(every) == {*main.GROUPS, *(w for words in main.COMMANDS.values() for w in words)}
    for word in every:
        assert word in typer.main.get_command(main.build_app(word)).commands


def test_the_command_reference_is_current_and_every_command_has_an_example():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_commands.py"))
    assert (ROOT / "docs" / "commands.md").read_text() == generator["page"](), "run `make docs`"
    for path, command in generator["commands"]():
        assert path in command.epilog
        assert {"store", "gallery", "json"} <= {parameter.name for parameter in command.params}
