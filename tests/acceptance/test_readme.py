"""The README's commands run as they are written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.datasets import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_commands(node, people):
    for subject, person, take in ("007", 1, 0), ("008", 2, 0), ("153", 1, 1):
        (node.folder / "prints" / subject).mkdir(parents=True)
        shutil.copy(people.file(person, take, "finger"), node.folder / "prints" / subject)
    shutil.copy(people.file(2, 1, "finger"), node.folder / "visitor.png")
    node.env["PATH"] = f"{Path(sys.executable).parent}:{node.env['PATH']}"

    def run(*command):
        done = subprocess.run(
            command, env=node.env, cwd=node.folder, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (script,) = [block for block in blocks("README.md", "sh") if block.startswith("idsieve")]
    output = run("bash", "-ec", script)
    assert "match 008" in output
    assert "Merged 153 into 007" in output


def test_the_readme_names_every_page_and_every_link_resolves():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for page in pages:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    for page in pages[1:]:
        assert f"docs/{page.name}" in pages[0].read_text()
