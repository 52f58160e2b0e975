"""Files that change between a saved state and its restore."""

import shutil
import unittest

import numpy as np
from PIL import Image

from programs import CommandTest, pipeline


def lines(word, count=1000):
    return "".join(f"{word}{i:05}\n" for i in range(count))


class ChangedFiles(CommandTest):
    def save(self, text, steps):
        self.restoring = ["--restore-state", self.folder / "state"]
        self.dump(text, "--steps", str(steps), "--save-state", self.folder / "state")

    def assert_not_restored(self, text, *words):
        self.assertEqual(
            self.assert_refused(text, *words, flags=self.restoring).stdout, ""
        )

    def test_other_bytes_of_the_same_size(self):
        for stages in [
            ["text_lines: a.txt"],
            ["text_lines: a.txt", "global_shuffle: {seed: 1}"],
            ["fixed_length_records: {files: a.txt, record_bytes: 9}"],
            ["raw: {files: a.txt, fields: {x: uint8}}"],
            ["list_files: a.txt", "flat_map: {pipeline: [text_lines: $path]}"],
        ]:
            self.put("a.txt", lines("old"))
            self.save(pipeline(*stages), 5)
            self.put("a.txt", lines("new"))
            self.assert_not_restored(pipeline(*stages), "a.txt")
            self.put("a.txt", lines("old"))
            self.assertTrue(self.dump(pipeline(*stages), *self.restoring))

    def test_the_open_one_of_many_files(self):
        for number in range(100):
            self.put(f"{number:03}.txt", lines("old", 10))
        text = pipeline("text_lines: '*.txt'")
        self.save(text, 335)
        self.put("033.txt", lines("new", 10))
        self.assert_not_restored(text, "033.txt")

    def test_the_open_one_of_many_mapped_files(self):
        for source in [
            "token_windows: {files: '*.npy', length: 1}",
            "from_tensor_slices: {x: {npy: '*.npy'}}",
        ]:
            for number in range(30):
                np.save(self.folder / f"{number:02}.npy", np.arange(100))
            text = pipeline(source, "batch: 5")
            self.save(text, 30)
            self.assertTrue(self.dump(text, *self.restoring))
            np.save(self.folder / "01.npy", np.arange(100) + 1)
            self.assert_not_restored(text, "01.npy")
        np.save(self.folder / "01.npy", np.arange(100))
        (self.folder / "10.npy").rename(self.folder / "10x.npy")
        self.assert_not_restored(text, "another name")

    def test_open_files_that_data_named(self):
        self.put("list.txt", "a.txt\nb.txt\n")
        for source in ["text_lines: $line", "raw: {files: $line, fields: {x: uint8}}"]:
            inner = f"interleave: {{cycle_length: 2, pipeline: [{source}]}}"
            text = pipeline(
                "text_lines: list.txt", inner, "shuffle: {buffer_size: 9, seed: 1}"
            )
            for changed in (lines("new"), lines("old", 1001)):
                self.put("a.txt", lines("old"))
                self.put("b.txt", lines("old"))
                self.save(text, 600)
                self.put("b.txt", changed)
                self.assert_not_restored(text, "b.txt")

    def test_images_of_a_folder(self):
        for name in "abc":
            Image.new("L", (4, 4)).save(self.put(f"photos/c/{name}.png", b""))
        text = pipeline("image_folder: photos", "map: decode_image")
        self.save(text, 1)
        Image.new("L", (4, 4), 9).save(self.folder / "photos/c/c.png")
        self.assert_not_restored(text, "c.png")

    def test_a_copy_in_another_folder_is_the_same(self):
        self.put("here/a.txt", lines("old"))
        np.save(self.folder / "here/a.npy", np.arange(1000))
        text = pipeline(
            "zip: {pipelines: [[text_lines: here/a.txt],"
            " [from_tensor_slices: {x: {npy: here/a.npy}}]]}"
        )
        self.save(text, 997)
        shutil.copytree(
            self.folder / "here", self.folder / "there", copy_function=shutil.copy
        )
        rest = self.values(text.replace("here", "there"), "x", *self.restoring)
        self.assertEqual(rest, [997, 998, 999])


if __name__ == "__main__":
    unittest.main()
