"""The Python code in the manual works as shown."""

import re
import shutil

import numpy as np
import pytest

from helpers import DATA, ROOT, run, torchrun


def blocks(page):
    return re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL
    )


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


@pytest.mark.parametrize(
    "page", ["docs/python.md", "docs/jax.md", "docs/packed-batches.md", "docs/language-models.md"]
)
def test_a_pages_blocks_run_in_turn(page, folder):
    assert blocks(page)
    code = "import warnings, mirrorfeed\n"
    code += "warnings.simplefilter('error', mirrorfeed.PipelineWarning)\n"
    run("-c", code + "".join(blocks(page)), cwd=folder)


def test_each_stage_of_the_port_trains(folder):
    before, after, built_in, saving = blocks("docs/pytorch.md")
    data = re.search(r"^data = \(.*?^\)\n", after, re.DOTALL | re.MULTILINE)[0]
    for code in (
        before,
        after,
        after.replace(data, built_in).replace("dist.destroy", f"{saving}dist.destroy"),
    ):
        (folder / "train.py").write_text(code)
        assert run(*torchrun(2, "train.py"), cwd=folder).count("loss") == 2
    assert (folder / "run.pt").exists()
