"""Folders depend one way only, going by what their files include."""

import graphlib
import re
import unittest
from collections import defaultdict
from pathlib import Path

from programs import ROOT

# Each may use those before it.
LIBRARIES = ["base", "kernels", "io", "devices", "runtime", "formats", "vision"]
LIBRARIES += ["audio", "sharding", "strategy", "preview", "config", "bridges", "bench"]
# Nothing uses these.
FRONT_ENDS = ["cli", "python"]
# Each is loaded at run time, and may use the libraries up to this one.
MODULES = {"remote": "io"}
FOLDERS = LIBRARIES + FRONT_ENDS + list(MODULES)


def includes():
    """Each file of the folders with each header that it includes, from the root."""
    public = {
        Path("mirrorfeed", file.name.removesuffix(".in")): file.relative_to(ROOT)
        for folder in ("*", "formats/src/*")
        for file in ROOT.glob(f"{folder}/include/mirrorfeed/*")
    }
    for folder in FOLDERS:
        for file in (ROOT / folder).rglob("*"):
            if file.suffix not in (".h", ".cc", ".cu"):
                continue
            text = file.read_text("utf-8")
            for name in map(Path, re.findall(r'^#include ["<](.*?)[">]', text, re.M)):
                if name in public or (ROOT / name).is_file():
                    yield file.relative_to(ROOT), public.get(name, name)


def folder_of(file):
    return file.parts[0]


def visibility_of(file):
    """`include` is for users, `interface` for other folders, and `src` private."""
    return "include" if "include" in file.parts else file.parts[1]


def part_of(file):
    """A sub-folder, or a header and its source that lie in none."""
    return f"{folder_of(file)}/{Path(file.parts[2]).stem}"


class Layers(unittest.TestCase):
    def setUp(self):
        self.includes = list(includes())
        self.assertGreater(len(self.includes), 500)

    def assert_no_include(self, is_wrong):
        wrong = [f"{a} includes {b}" for a, b in self.includes if is_wrong(a, b)]
        self.assertEqual(wrong, [])

    def test_a_folder_uses_only_those_before_it(self):
        def is_later(file, header):
            own = folder_of(file)
            usable = LIBRARIES[: FOLDERS.index(MODULES.get(own, own)) + 1]
            return folder_of(header) not in (own, *usable)

        self.assert_no_include(is_later)

    def test_no_folder_uses_the_private_headers_of_another(self):
        self.assert_no_include(
            lambda file, header: (
                visibility_of(header) == "src" and folder_of(file) != folder_of(header)
            )
        )

    def test_a_header_includes_none_that_is_less_visible(self):
        order = ["include", "interface", "src"]
        self.assert_no_include(
            lambda file, header: (
                order.index(visibility_of(header)) > order.index(visibility_of(file))
            )
        )

    def test_an_interface_has_only_what_other_folders_need(self):
        needed = {
            header
            for file, header in self.includes
            if folder_of(file) != folder_of(header) or visibility_of(file) != "src"
        }
        published = {h.relative_to(ROOT) for h in ROOT.glob("*/interface/**/*.h")}
        self.assertEqual(published - needed, set())

    def test_the_parts_of_a_folder_have_no_cycle(self):
        uses = defaultdict(set)
        for file, header in self.includes:
            is_internal = "include" not in (visibility_of(file), visibility_of(header))
            if is_internal and folder_of(file) in ("runtime", "formats", "strategy"):
                uses[part_of(file)] |= {part_of(header)} - {part_of(file)}
        self.assertIn("runtime/graph", uses["runtime/stages"])
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            self.fail(" is used by ".join(error.args[1]))


if __name__ == "__main__":
    unittest.main()
