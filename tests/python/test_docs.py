"""The Python code in the manual works as shown."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import mirrorfeed as mf
from helpers import DATA, ROOT, run, torchrun

PORT = "docs/guides/pytorch.md"
JOB_GUIDES = [
    f"docs/guides/{job}.md"
    for job in ("arrays", "images", "language-models", "tables", "clusters-and-storage")
]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page):
    return re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL)


def shown_output(page):
    """The text blocks that come right after Python blocks."""
    found = re.findall(r"```python\n[^`]*```\n\n```text\n([^`]*)```", text_of(page))
    return "".join(found)


def run_blocks(page, folder):
    code = "import warnings, mirrorfeed\n"
    code += "warnings.simplefilter('error', mirrorfeed.PipelineWarning)\n"
    return run("-c", code + "".join(blocks(page)), cwd=folder)


PAGES = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
OTHER_PAGES = [p for p in PAGES if blocks(p) and p not in (PORT, *JOB_GUIDES)]


@pytest.fixture
def folder(tmp_path):
    for label, name in enumerate(("rgb420.jpg", "rgb444.jpg")):
        (tmp_path / f"photos/{label}").mkdir(parents=True)
        for copy in range(5):
            shutil.copy(DATA / name, tmp_path / f"photos/{label}/{copy}.jpg")
    shutil.copytree(DATA, tmp_path / "data")
    np.save(tmp_path / "states.npy", np.ones((30, 3), np.float32))
    (tmp_path / "train.yaml").write_text("pipeline: [range: 9, map: scale, batch: 4]")
    return tmp_path


def test_the_readme_shows_the_example():
    assert blocks("README.md") == [(ROOT / "examples/trainer.py").read_text("utf-8")]
    assert run(ROOT / "examples/trainer.py") == "loss 0.0000\n"


@pytest.mark.parametrize("page", JOB_GUIDES)
def test_a_guide_runs_in_an_empty_folder(page, tmp_path):
    assert shown_output(page)
    assert run_blocks(page, tmp_path) == shown_output(page)


@pytest.mark.parametrize("page", OTHER_PAGES)
def test_a_pages_blocks_run_in_turn(page, folder):
    assert shown_output(page) in run_blocks(page, folder)


def test_the_reference_has_the_descriptions_of_the_package():
    command = Path(mf.__file__).parent / "bin/mirrorfeed"
    run(ROOT / "scripts/make-reference", "--check", "--package", "--command", command)


def test_each_stage_of_the_port_trains(folder):
    before, after, built_in, saving = blocks(PORT)
    data = re.search(r"^data = \(.*?^\)\n", after, re.DOTALL | re.MULTILINE)[0]
    for code in (
        before,
        after,
        after.replace(data, built_in).replace("dist.destroy", f"{saving}dist.destroy"),
    ):
        (folder / "train.py").write_text(code)
        assert run(*torchrun(2, "train.py"), cwd=folder).count("loss") == 2
    assert (folder / "run.pt").exists()
