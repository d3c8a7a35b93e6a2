"""Prints docs/commands.md from the commands' own help. Run it with `make docs`."""

from collections.abc import Iterator
from typing import Any

import typer

from idsieve.cli.main import build_app

COMMON = ("store", "gallery", "json")
INTRODUCTION = """\
# Commands

This page is generated from the commands' help by `make docs`.

Every command takes `--store DIR` (or `IDSIEVE_STORE`), `--gallery NAME` and `--json`.

| exit status | meaning |
| --- | --- |
| 0 | done, also when a search finds nobody |
| 1 | the job failed, or some input was rejected |
| 2 | wrong usage |
| 3 | `verify` did not confirm the subject |
"""


def commands(group: Any = None, path: str = "idsieve") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def section(path: str, command: Any) -> str:
    context = typer.Context(command)
    own = [parameter for parameter in command.params if parameter.name not in COMMON]
    records = [parameter.get_help_record(context) for parameter in own]
    rows = [f"| `{name}` | {text} |" for name, text in _escaped(records)]
    table = "\n".join(["", "| argument | meaning |", "| --- | --- |", *rows, ""]) if rows else ""
    example = command.epilog.splitlines()[-1].strip()
    return f"## {path}\n\n{command.help}\n\n```sh\n{example}\n```\n{table}"


def _escaped(records: list[tuple[str, str]]) -> Iterator[list[str]]:
    return ([" ".join(cell.split()).replace("|", "\\|") for cell in record] for record in records)


def page() -> str:
    return "\n".join([INTRODUCTION, *(section(*command) for command in commands())])


if __name__ == "__main__":
    print(page(), end="")
