"""Random pipelines give what earlier releases gave, and resume from their states."""

import base64
import json
import unittest
import zlib

from programs import FIXTURES, CommandTest


class Releases(CommandTest):
    def lines(self, case, steps, threads, *flags):
        flags = ["--epochs", "3", "--steps", str(steps), "--threads", threads, *flags]
        text = self.output("dump", json.dumps(case["file"]), *flags, cwd=self.folder)
        return text.encode().splitlines()

    def check(self, case, threads):
        whole = self.lines(case, 200, threads)
        self.assertEqual(len(whole), case["steps"])
        self.assertEqual(zlib.crc32(b"".join(whole)), case["checksum"])

        # One step from the old state, and the rest from a state saved after it.
        self.put("old", base64.b64decode(case["state"]))
        tail = whole[case["saved_at"] :]
        flags = ["--restore-state", "old", "--save-state", "new"]
        resumed = self.lines(case, 1, threads, *flags)
        resumed += self.lines(case, len(tail) - 1, threads, "--restore-state", "new")
        self.assertEqual(resumed, tail)

    def test_results_and_states(self):
        records = sorted(FIXTURES.glob("states/random-*.jsonl"))
        self.assertTrue(records)
        for path in records:
            for number, line in enumerate(path.read_text().splitlines(), 1):
                with self.subTest(f"{path.name}:{number}"):
                    self.check(json.loads(line), threads="125"[number % 3])


if __name__ == "__main__":
    unittest.main()
