"""The manual's commands, code, settings and links work as they are printed."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.studies import primary_score
from bidsapp.parser import build_parser
from boldsift.config import load_settings
from docs.write_options import PAGE, options_page

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=[page.stem for page in pages])


def follow(page, folder):
    """Run a page from top to bottom, and require every result that its text names."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in blocks(page, "sh", "python"):
        program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        subprocess.run([*program, code], check=True, cwd=folder, env=os.environ | {"PATH": path})
    named = re.findall(r"`((?:\w+/)?results/[^`]*)`", page.read_text())
    assert named
    assert [name for name in named if not (folder / name).exists()] == []


def test_the_decoding_tutorial(tmp_path):
    follow(ROOT / "docs/tutorial-decoding.md", tmp_path)
    assert primary_score(tmp_path / "results", "balanced_accuracy") > 0.9


@pytest.mark.slow
def test_the_patients_tutorial(tmp_path):
    follow(ROOT / "docs/tutorial-patients.md", tmp_path)
    assert primary_score(tmp_path / "first/results", "auc") > 0.9
    assert primary_score(tmp_path / "second/results", "auc") > 0.8
    clusters = tmp_path / "first/results/group/main/tables/feature-alff_clusters.tsv"
    assert pd.read_csv(clusters, sep="\t")["p_fwe"].min() < 0.05


def test_every_command_has_valid_options():
    scripts = [code.replace("\\\n", "") for page in PAGES for _, code in blocks(page, "sh")]
    commands = re.findall(r"^boldsift (\S+ \S+ (?:participant|group)\b.*)", "".join(scripts), re.M)
    assert len(commands) > 15
    for command in commands:
        flags = vars(build_parser().parse_args(shlex.split(command, comments=True)))
        for name in ("bids_dir", "output_dir", "level", "config_file"):
            flags.pop(name, None)
        assert load_settings(flags).model_fields_set >= set(flags)


@pages_with("toml")
def test_config_files_load(page, tmp_path):
    for _, code in blocks(page, "toml"):
        (tmp_path / "config.toml").write_text(code)
        assert load_settings({}, tmp_path / "config.toml").model_fields_set


@pages_with("python", "pycon")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page, "python", "pycon"):
        if language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(example).failed == 0
        else:
            compiled = compile(code, page.name, "exec")
            if "templateflow" not in code:  # That example downloads.
                exec(compiled, names)


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            is_page = target.is_file() and target.suffix == ".md"
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if is_page else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            if not target.exists() or anchor not in ("", *anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_options_page_is_up_to_date():
    assert PAGE.read_text() == options_page(), "run: python docs/write_options.py"
