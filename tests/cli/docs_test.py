"""The code in the manual, and the examples, work as shown."""

import re
import shutil
import struct
import subprocess
import sys
import unittest

from manual import PAGES, blocks, name_of
from programs import BIN, ROOT, CommandTest, has_gpu


def output_of(program, *arguments, cwd=None):
    call = [BIN / program, *arguments]
    return subprocess.check_output(call, text=True, timeout=120, cwd=cwd)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def links_of(page):
    """The file and the anchor of each link within the repository."""
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def check_reference(*flags):
    call = [ROOT / "scripts/make-reference", "--check", "--command", BIN / "mirrorfeed"]
    return subprocess.run(
        [sys.executable, *call, *flags], capture_output=True, text=True, timeout=120
    )


class Docs(CommandTest):
    def test_the_readme_shows_the_trainer_that_is_built(self):
        source = (ROOT / "examples/trainer.cc").read_text("utf-8")
        self.assertEqual(blocks(PAGES[0], "cpp")[0], source)
        self.assertEqual(output_of("trainer"), "OK, mean 4999.5\n")

    def test_the_cpp_blocks_run_and_the_tutorial_prints_what_it_shows(self):
        tutorial = ROOT / "docs/guides/cpp.md"
        (self.folder / "train.yaml").write_text(blocks(tutorial, "yaml")[0])
        printed = output_of("manual_code", cwd=self.folder)
        self.assertIn(blocks(tutorial, "text")[0], printed)

    def test_cuda_blocks_are_from_the_examples(self):
        sources = [file.read_text("utf-8") for file in ROOT.glob("examples/**/*.cu")]
        words = " ".join("".join(sources).split())
        shown = [block for page in PAGES for block in blocks(page, "cuda")]
        self.assertTrue(shown)
        for block in shown:
            self.assertTrue(" ".join(block.split()) in words, block)

    def test_pipeline_files_run(self):
        files = [block for page in PAGES for block in blocks(page, "yaml")]
        self.assertTrue(files)
        (self.folder / "photos/a").mkdir(parents=True)
        shutil.copy(self.folder / "data/rgb420.jpg", self.folder / "photos/a")
        (self.folder / "train.bin").write_bytes(struct.pack("<3H", 7, 8, 50256))
        for text in files:
            with self.subTest(text):
                self.assertTrue(self.dump(text, "--steps", "1"))

    def test_plans_are_what_explain_prints(self):
        shown = [(page, text) for page in PAGES for text in blocks(page, "console")]
        self.assertTrue(shown)
        for page, text in shown:
            call, printed = text.split("\n", 1)
            file = self.write(blocks(page, "yaml")[0])
            words = [file if word == "FILE" else word for word in call.split()[1:]]
            self.assertEqual(output_of(*words), printed)

    def test_the_reference_tables_are_the_catalogues(self):
        self.assert_fails(check_reference(), 0)

    def test_a_stale_reference_table_is_noticed(self):
        for name, old, new in [
            ("sources.md", "Counts from", "Runs from"),
            ("sources.md", "`row_shape`, ", ""),
            ("stages.md", "| `unbatch` |", "| `rebatch` |"),
            ("functions.md", "**`perm`**", "`perm`"),
            ("settings.md", "| `slots` |", "| `buffers` |"),
            ("settings.md", "<!-- make-reference: options -->", ""),
        ]:
            with self.subTest(old):
                copy = self.folder / "reference"
                shutil.copytree(ROOT / "docs/reference", copy, dirs_exist_ok=True)
                text = (copy / name).read_text("utf-8")
                (copy / name).write_text(text.replace(old, new), "utf-8")
                cause = f"{name} is stale" if "<!--" not in old else "No page has"
                self.assert_fails(check_reference("--folder", copy), 1, cause)

    def test_links_lead_somewhere(self):
        for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]:
            for target, anchor in links_of(page):
                with self.subTest(page=name_of(page), to=target.name, anchor=anchor):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_the_readme_lists_every_page(self):
        listed = {target for target, _ in links_of(PAGES[0])}
        self.assertEqual(set(PAGES[1:]) - listed, set())

    def test_the_cuda_trainer(self):
        if not has_gpu():
            self.skipTest("there is no GPU")
        file = self.write("""{strategy: {replicas: 3}, pipeline: [
            from_tensor_slices: {state: {iota: [50, 2], dtype: complex128}},
            shuffle: 50, batch: 8]}""")
        energy = sum(i * i for i in range(100))
        self.assertEqual(output_of("cuda_trainer", file), f"energy {energy}\n")


if __name__ == "__main__":
    unittest.main()
