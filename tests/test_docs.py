"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from mintorus.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        command = re.search(r"(?:^|\.venv/bin/)mintorus (.*)", line)
        if command:
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(command[1], comments=True))
            assert stop.value.code == 0, line


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("instances", "problems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "sh":
            run_commands(block)


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#\s]+\.\w+)[^)]*\)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    (command,) = [line for line in readme.splitlines() if ".venv/bin/pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
