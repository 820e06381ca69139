"""Runs every code block of the manual, a page at a time, in a folder of its own.

A block with `title="NAME"` is a file. `python` blocks run, and share their variables. In a
`console` block each `$ ` line runs, and the lines under it must be in its output, with `...` for
anything. Its last command must fail if the block says `fails`. One that says `slow` takes minutes,
and runs only if SLOW_DOCS is set; `.ci/run` runs those of the README.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import blueprinting

REPOSITORY = Path(__file__).parents[2]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
START_EMPTY = {"tutorial.md", "adapters.md", "onnx.md", "xdsl.md"}
NEEDS = {"onnx.md": "onnxscript", "xdsl.md": "xdsl"}


def blocks(page):
    return [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "200"}
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout


def run_console(block, folder):
    sessions = re.split(r"(?m)^\$ ", block.content.replace("\\\n", " "))[1:]
    for number, session in enumerate(sessions, 1):
        command, *expected = session.splitlines()
        code, output = run(command, folder)
        assert bool(code) == ("fails" in block.info.split() and number == len(sessions)), output
        squeezed = re.sub(" +", " ", output)
        for line in expected:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, squeezed), f"{command}\nlacks: {line}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_runs(page, tmp_path):
    if page.name in NEEDS:
        pytest.importorskip(NEEDS[page.name])
    if page.name not in START_EMPTY:
        ignored = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(
            REPOSITORY / "docs/examples/calc", tmp_path, dirs_exist_ok=True, ignore=ignored
        )
    script = ""
    for block in blocks(page):
        language, *flags = block.info.split()
        if title := re.search('title="(.+?)"', block.info):
            (tmp_path / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title[1]).write_text(block.content)
        elif language == "python":
            # With all the blocks before it, since a file may have been written in between.
            (tmp_path / "page.py").write_text(script := script + block.content)
            code, output = run("python page.py && rm page.py", tmp_path)
            assert code == 0, output
        elif language == "console" and "slow" not in flags:
            run_console(block, tmp_path)
        elif language == "console" and os.environ.get("SLOW_DOCS") and page.name != "README.md":
            run_console(block, REPOSITORY)
        else:
            assert language in ("text", "console"), f"nothing runs a {block.info} block"


def test_the_workflow_s_commands_pass_on_the_example(tmp_path):
    (workflow,) = (
        block for block in blocks(REPOSITORY / "docs/ci.md") if "workflows" in block.info
    )
    (command,) = re.findall(r"run: (pytest .*)", workflow.content)
    shutil.copytree(REPOSITORY / "docs/examples/calc", tmp_path, dirs_exist_ok=True)

    code, output = run(f"{command} --bp-inputs=100", tmp_path)

    assert code == 0, output
    assert (tmp_path / "gate.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!\w+:)([^)#]+)[^)]*\)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
    )

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_has_every_public_name():
    text = (REPOSITORY / "docs/api.md").read_text()

    assert [name for name in blueprinting.__all__ if not re.search(rf"`@?{name}\b", text)] == []
