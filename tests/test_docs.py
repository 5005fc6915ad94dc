"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil
import tomllib
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from mintorus.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = SimpleNamespace(**runpy.run_path(ROOT / "docs" / "reference" / "make_python.py"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        command = re.search(r"(?:^|\.venv/bin/)mintorus (.*)", line)
        if command:
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(command[1], comments=True))
            assert stop.value.code == 0, line


@each_page
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    for folder in ("instances", "problems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "sh":
            run_commands(block)
        elif language == "text" and page.parent.name == "start":  # quoted output
            assert set(block.splitlines()) <= set(capsys.readouterr().out.splitlines())


def anchors(page):
    """As GitHub makes them: a heading that comes again gets a number."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{name}{-k or ''}" for name, count in counts.items() for k in range(count)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_architecture_page_has_the_contracts_layers_and_real_files():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    rows = re.findall(r"^\| `(.*?)` \|", text, re.MULTILINE)
    assert [row.replace("`, `", " | ") for row in rows] == contracts["contracts"][0]["layers"]
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / "mintorus" / path).exists() or (ROOT / path).exists(), path


def test_the_python_reference_is_current():
    is_current = REFERENCE.PAGE.read_text("utf-8") == REFERENCE.page()
    assert is_current, "Run: python docs/reference/make_python.py"


@pytest.mark.parametrize("name", REFERENCE.PUBLIC)
def test_docstrings_list_every_parameter(name):
    owner = REFERENCE.PUBLIC[name]
    for key, item in {name: owner, **REFERENCE.members(owner)}.items():
        sections = REFERENCE.sections(item)
        assert sections[""], key
        if (signature := REFERENCE.signature(item)) is not None:
            entries = REFERENCE.entries(sections.get("Parameters", ""))
            listed = [re.findall(r"\w+", heading.split(" : ")[0]) for heading, _ in entries]
            assert {each for names in listed for each in names} == set(signature.parameters), key


def test_the_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
    (command,) = [line for line in readme.splitlines() if ".venv/bin/pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
