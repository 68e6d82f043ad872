"""Runs every page's `python` blocks, and the `$ qpf` lines of its `console` blocks, in order."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import sweep
from sweep.cli import main
from sweep.options import Options, flag_name
from sweep.spec.declarations import declared
from sweep.storage.schema import RESULTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(python|console|toml)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch, keras):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, text in blocks(page):
        # A block that starts with a file's name in a comment is that file.
        if named := re.match(r"# (\w+\.(?:py|toml))\n", text):
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(compile(text, str(page), "exec"), names)
        for line in re.findall(r"^\$ (qpf .*)", text, re.M):
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            with pytest.raises(SystemExit) as stop:
                main()
            assert stop.value.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([\w./-]+\.\w+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_option_and_column_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in declared() if flag_name(name) not in manual] == []
    columns = (ROOT / "docs/results.md").read_text()
    assert [name for name in RESULTS.names if f"`{name}`" not in columns] == []


@pytest.mark.parametrize("spec", sorted(ROOT.glob("scripts/papers/*.toml")), ids=lambda p: p.name)
def test_the_papers_specs_can_be_planned(spec, tmp_path):
    options = Options.of(spec)
    smaller = {"train_size": 50, "test_size": 30} if options.train_size else {}
    assert sweep.plan(spec, data="mnist-5k", seeds=1, out=tmp_path, **smaller).left >= 3
