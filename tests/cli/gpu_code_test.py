"""The command's kernels load on every card, and an old driver is no missing one."""

import os
import re
import struct
import subprocess
import sys
import unittest

from programs import BIN, CommandTest, mirrorfeed

FAT_BINARY = struct.pack("<IHH", 0xBA55ED50, 1, 16)
MACHINE_CODE = 2


def cards_of_each_fat_binary(program):
    for found in re.finditer(re.escape(FAT_BINARY), program):
        (size,) = struct.unpack_from("<Q", program, found.end())
        at, cards = found.start() + 16, set()
        while at < found.start() + 16 + size:
            kind, header, payload, card = struct.unpack_from("<H2xIQ12xI", program, at)
            if kind == MACHINE_CODE:
                cards.add(card)
            at += header + payload
        yield cards


class GpuCode(CommandTest):
    def test_there_is_machine_code_for_each_family(self):
        known = subprocess.check_output([COMPILER, "--list-gpu-code"], text=True)
        wanted = {card for card in (75, 80, 90, 100, 120) if f"sm_{card}" in known}
        found = list(cards_of_each_fat_binary((BIN / "mirrorfeed").read_bytes()))
        self.assertGreaterEqual(len(found), 2)
        for cards in found:
            self.assertEqual(cards, wanted)

    def test_a_driver_that_is_too_old_is_not_replaced_by_the_host(self):
        source = "int cuDriverGetVersion(int* v) { *v = 11040; return 0; }"
        driver = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libcuda.so.1"]
        subprocess.run(driver, input=source, text=True, cwd=self.folder, check=True)
        env = os.environ | {"LD_LIBRARY_PATH": str(self.folder)}
        file = self.write("pipeline: [range: 4, batch: 2]")
        self.assert_fails(mirrorfeed("run", file, env=env), 1, "up to CUDA 11.4")
        self.assertEqual(mirrorfeed("run", file, "--devices=host", env=env).stderr, "")


if __name__ == "__main__":
    COMPILER = sys.argv.pop(1)
    unittest.main()
