"""The manual's code runs: each page's `python` and `bash` blocks, in order, in an empty folder.

A block whose fence has `title="name"` is saved under that name instead.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from butfor.cli import main

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


def page_id(page):
    return str(page.relative_to(ROOT))


def run_shell(code):
    """Plain butfor commands run in this process, which saves starting Python for each."""
    commands = [words for line in code.replace("\\\n", " ").splitlines() if (words := _words(line))]
    if all(words[0] == "butfor" and not {"|", ">", "&&", "&"} & set(words) for words in commands):
        for words in commands:
            result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-eo", "pipefail", "-c", code], env=os.environ | {"PATH": path}, check=True)


def _words(line):
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return [line]


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names = {"__name__": "page"}
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (tmp_path / title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "bash":
            run_shell(code)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_links_on_a_page_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", text))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page_id(page) for page in PAGES[1:] if f"({page_id(page)})" not in readme] == []
