"""Folders depend one way only, going by what their files include."""

import graphlib
import re
import unittest
from collections import defaultdict
from pathlib import Path

from programs import ROOT

# Each may use those before it. Nothing uses the bridges or the command.
LIBRARIES = ["base", "kernels", "runtime", "sharding", "strategy", "config", "bench"]
FOLDERS = [*LIBRARIES, "bridges", "cli"]

# Parts that include each other, and so count as one.
JOINED = {"runtime/formats": "runtime/files", "strategy/mirror": "strategy/collectives"}


def includes():
    """Each file of the folders with each header that it includes, from the root."""
    public = {
        Path("mirrorfeed", file.name.removesuffix(".in")): file.relative_to(ROOT)
        for file in ROOT.glob("*/include/mirrorfeed/*")
    }
    for folder in FOLDERS:
        for file in (ROOT / folder).rglob("*"):
            if file.suffix not in (".h", ".cc", ".cu"):
                continue
            text = file.read_text("utf-8")
            for name in map(Path, re.findall(r'^#include ["<](.*?)[">]', text, re.M)):
                if name in public or (ROOT / name).is_file():
                    yield file.relative_to(ROOT), public.get(name, name)


def may_use(folder, other):
    return other in (folder, *LIBRARIES[: FOLDERS.index(folder)])


def part_of(file):
    """A sub-folder of src, or a header and its source that lie directly in it."""
    part = f"{file.parts[0]}/{Path(file.parts[2]).stem}"
    return JOINED.get(part, part)


class Layers(unittest.TestCase):
    def setUp(self):
        self.includes = list(includes())
        self.assertGreater(len(self.includes), 500)

    def test_a_folder_uses_only_those_before_it(self):
        wrong = [
            f"{file} includes {header}"
            for file, header in self.includes
            if not may_use(file.parts[0], header.parts[0])
        ]
        self.assertEqual(wrong, [])

    def test_public_headers_include_no_private_one(self):
        wrong = [
            f"{file} includes {header}"
            for file, header in self.includes
            if file.parts[1] == "include" and header.parts[1] != "include"
        ]
        self.assertEqual(wrong, [])

    def test_the_parts_of_runtime_and_strategy_have_no_cycle(self):
        uses = defaultdict(set)
        for file, header in self.includes:
            in_src = file.parts[1] == header.parts[1] == "src"
            if in_src and file.parts[0] in ("runtime", "strategy"):
                uses[part_of(file)] |= {part_of(header)} - {part_of(file)}
        self.assertIn("runtime/graph", uses["runtime/stages"])
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            self.fail(" is used by ".join(error.args[1]))


if __name__ == "__main__":
    unittest.main()
