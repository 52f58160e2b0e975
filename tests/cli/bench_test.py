"""bench/compare, briefly and with no peers installed. No speed is asserted."""

import io
import itertools
import json
import os
import subprocess
import sys
import unittest

from PIL import Image

from programs import BIN, ROOT, CommandTest

sys.path.append(str(ROOT / "bench"))

import checks
import recipe_check
import sweeps
import tables
import tints
import verdicts
from rows import ROWS, group_of
from storage import data as stored
from turns import run_json

BRIEFLY = ["--rounds", "1", "--seconds", "0.005", "--scale", "0.001"]
BRIEFLY += ["--threads", "2", "--timeout", "300"]
PYTHON_ROWS = [name for name, row in ROWS.items() if group_of(row) == "python"]
# One that has the package, PyTorch and Pillow.
PACKAGE_PYTHON = os.environ.get("MIRRORFEED_PACKAGE_PYTHON")


def tinted_jpeg(file):
    """Stripes of grey, lighter in some classes, with the tint of that file."""
    side = 16

    def line(y):
        grey = 30 + 50 * (file // tints.FILES_PER_CLASS % 4) + 40 * (y % 2)
        green = grey + round(tints.tint_of(file) + y % 2 - 0.5)
        return bytes([grey, green, grey]) * side

    image = Image.frombytes("RGB", (side, side), b"".join(map(line, range(side))))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=100, subsampling=0)
    return jpeg.getvalue()


class Programs(CommandTest):
    def script(self, *flags):
        # With -S no installed package is seen, so the machine's do not matter.
        python = self.folder / "python"
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -B -S "$@"\n')
        python.chmod(0o755)
        command = [python, ROOT / "bench/compare", "--peer-python", python]
        command += ["--package-python", python]
        return subprocess.run([*command, *flags], capture_output=True, text=True)

    def compare(self, *flags, status=0, peers=False):
        where = ["--build", BIN.parent, "--out", self.folder]
        result = self.script(
            *where, *([] if peers else ["--no-peers"]), *BRIEFLY, *flags
        )
        self.assertEqual(
            (result.returncode, result.stderr), (status, ""), result.stdout
        )
        self.table = (self.folder / "results.md").read_text("utf-8")
        return json.loads((self.folder / "results.json").read_text())

    def test_compare_checks_every_row_on_the_host(self):
        workers = [name for name in ROWS if name.startswith("workers-")]
        rows = self.compare("--rows", "host", *workers, "--checks", "memory")["rows"]
        self.assertEqual(list(rows), [n for n in ROWS if group_of(ROWS[n]) == "host"])
        for name in ("images", "images-recipe"):
            left_out = rows.pop(name)["left_out"]
            self.assertIn("no photographs", left_out["mirrorfeed global_shuffle"])
        for name, row in rows.items():
            with self.subTest(name):
                self.assertTrue(row["contestants"] and row["targets"])
                for each in row["contestants"].values():
                    self.assertEqual(each["check"]["rows"], row["rows"])

    def test_compare_judges_every_check(self):
        document = self.compare("--rows", "small-images")
        self.assertEqual(document["sweeps"], {})
        (row,) = document["rows"].values()
        judged = {each["check"] for each in row["targets"] if "check" in each}
        self.assertEqual(judged, set(tables.CHECK_HEADS))
        loops = ["hand loop", "hand loop, permuting"]
        self.assertEqual(row["headline"], ["mirrorfeed shuffle", *loops])
        for head in tables.CHECK_HEADS.values():
            self.assertIn(head, self.table)
        self.assertIn("tf.data vectorised was left out", self.table)
        self.assertIn("A figure to quote needs", self.table)

    def test_compare_runs_each_feed_against_another_build(self):
        other = self.folder / "other/bin/mirrorfeed_bench"
        other.parent.mkdir(parents=True)
        other.write_text(
            f'#!/bin/sh\necho >>"$0.ran"\nexec "{BIN}/{other.name}" "$@"\n'
        )
        other.chmod(0o755)
        document = self.compare("--rows", "slices", "--against", other.parents[1])
        self.assertEqual(len(document["rows"]["slices"]["targets"]), 2)
        self.assertIn("mirrorfeed shuffle / mirrorfeed shuffle before", self.table)
        # Once to describe it, and once for each feed.
        self.assertEqual(other.with_suffix(".ran").read_text(), "\n" * 3)

    def test_a_row_that_another_build_lacks_is_left_out(self):
        other = self.folder / "other/bin/mirrorfeed_bench"
        other.parent.mkdir(parents=True)
        other.write_text("#!/bin/sh\necho '{}'\n")
        other.chmod(0o755)
        document = self.compare("--rows", "slices", "--against", other.parents[1])
        self.assertEqual(document["rows"], {})

    def test_compare_sweeps_the_batch_size(self):
        document = self.compare("--sweeps", "batch", "--sweep-seconds", "0.001")
        self.assertEqual(document["rows"], {})
        points = document["sweeps"]["batch"]["points"]
        self.assertEqual((points[0]["batch"], points[-1]["batch"]), (1, 65_536))
        self.assertEqual({len(each["targets"]) for each in points}, {1})
        self.assertIn("| 65,536 |", self.table)

    def write_photographs(self):
        """Returns the last."""
        for file in range(256):
            path = self.folder / "256" / tints.name_of(file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tinted_jpeg(file))
        return path

    def test_images_are_traced_to_their_files(self):
        path = self.write_photographs()
        flags = ["--rows", "images", "--checks", "none", "--photographs", self.folder]
        contestants = self.compare(*flags)["rows"]["images"]["contestants"]
        for name in "mirrorfeed global_shuffle", "libjpeg-turbo alone":
            self.assertEqual(contestants[name]["check"]["rows"], 256)

        path.write_bytes(tinted_jpeg(0))
        self.compare(*flags, status=1)
        self.assertIn("the checksum of an epoch is not that of the source", self.table)

    def test_the_recipe_is_checked(self):
        path = self.write_photographs()
        flags = ["--rows", "images-recipe", "--checks", "none"]
        flags += ["--photographs", self.folder]
        contestants = self.compare(*flags)["rows"]["images-recipe"]["contestants"]
        self.assertEqual(contestants["mirrorfeed global_shuffle"]["check"]["rows"], 256)

        path.rename(path.parents[1] / "00000/moved.jpg")
        self.compare(*flags, status=1)
        self.assertIn("class 0 weighs 17.000 in an epoch, and not 16", self.table)

    def test_the_python_rows_are_left_out_without_the_package(self):
        self.write_photographs()
        rows = self.compare("--rows", "python", "--photographs", self.folder)["rows"]
        self.assertEqual(list(rows), PYTHON_ROWS)
        for name, row in rows.items():
            with self.subTest(name):
                self.assertEqual((row["contestants"], row["targets"]), ({}, []))
                why = row["left_out"][ROWS[name].contestants[0].name]
                self.assertIn("has no mirrorfeed; see --package-python", why)
                self.assertIn(why, self.table)

    def test_the_python_rows_cannot_be_run_against_another_build(self):
        result = self.script("--rows", "python", "--against", BIN.parent)
        self.assertEqual(result.returncode, 2)
        self.assertIn("not the `python` rows", result.stderr)

    @unittest.skipUnless(PACKAGE_PYTHON, "MIRRORFEED_PACKAGE_PYTHON is not set")
    def test_the_python_rows_are_checked_and_judged(self):
        path = self.write_photographs()
        flags = ["--package-python", PACKAGE_PYTHON, "--photographs", self.folder]
        rows = self.compare("--rows", "python", *flags, peers=True)["rows"]
        for name in PYTHON_ROWS:
            with self.subTest(name):
                row = rows[name]
                self.assertEqual((row["left_out"], row["failures"]), ({}, []))
                ratios = [each for each in row["targets"] if "check" not in each]
                self.assertEqual(len(ratios), len(ROWS[name].targets))

        path.write_bytes(tinted_jpeg(0))
        rows = self.compare("--rows", "python-pillow", *flags, status=1)["rows"]
        self.assertIn("checksum", rows["python-pillow"]["failures"][0])

    def test_a_missing_build_is_named(self):
        result = self.script("--build", self.folder)
        self.assert_fails(result, 1, str(self.folder), "--build")


class StorageCheck(CommandTest):
    def test_accepts_an_epoch_and_refuses_other_rows(self):
        def check(first):
            file = self.folder / f"{first}.npy"
            stored.write_npy(file, first, 3000)
            shuffle = {"global_shuffle": {"seed": 1}}
            pipeline = stored.write_pipeline(self.folder / "p.json", file.name, shuffle)
            result = run_json([BIN / "pipeline_bench", stored.CHECK, pipeline])
            stored.check_rows("mirrorfeed", result, 3000)

        check(0)
        with self.assertRaisesRegex(ValueError, "other rows"):
            check(1)


class RecipeCheck(unittest.TestCase):
    def problem(self, cutmix=(), mixup=(), **changes):
        """Of epochs of one batch, MixUp first, with figures like the peers'."""
        both = {"bad_labels": 0, "lesser_weight": 0.2, "mean": -0.1, "square": 1.3}
        both |= {"erased": 0.4, "filled": 0.7}
        batches = [
            both | {"whole": 0.03, "edge": 0.4} | dict(mixup),
            both | {"whole": 0.95, "edge": 1.5} | dict(cutmix),
        ]
        epoch = {"rows": 32, "rows_in_place": 9, "class_weights": [16, 16, 0]} | changes
        epochs = itertools.cycle(epoch | {"batches": [each]} for each in batches)
        return recipe_check.find_problem(next(epochs), 32, lambda: next(epochs))

    def test_the_whole_recipe_passes(self):
        self.assertIsNone(self.problem())

    def test_each_omission_is_named(self):
        for words, changes in (
            ("has 31 rows", {"rows": 31}),
            ("not shuffled", {"rows_in_place": 32}),
            ("class 2 weighs 0.500", {"class_weights": [16, 16, 0.5]}),
            ("sum to 1", {"mixup": {"bad_labels": 1}}),
            ("not normalised", {"mixup": {"mean": 110, "square": 16_000}}),
            ("blank", {"mixup": {"mean": 0, "square": 0}}),
            ("labels not mixed", {"mixup": {"lesser_weight": 0}}),
            ("the images are not", {"cutmix": {"edge": 0.4}}),
            ("0% of a batch's rows show random erasing", {"cutmix": {"erased": 0}}),
            ("100% of a batch's rows show random erasing", {"cutmix": {"erased": 1}}),
            ("RandAugment", {"cutmix": {"filled": 0}}),
            ("shows CutMix", {"cutmix": {"whole": 0.03}}),
            ("shows MixUp", {"mixup": {"whole": 0.95, "edge": 1.5}}),
        ):
            with self.subTest(words):
                self.assertIn(words, self.problem(**changes))


def timed(*rates):
    return {"rounds": [{"rows": each, "seconds": 1} for each in rates]}


class Verdicts(unittest.TestCase):
    def test_images_are_judged_against_the_fastest_peer_or_not_at_all(self):
        target = ROWS["images"].targets[0]
        results = {each.name: timed(10, 10, 90) for each in target.baselines}
        results["DALI, aliased"] = timed(50, 50, 50)
        results[target.subject.name] = timed(70, 70, 100)
        verdict = verdicts.judge(target, results)
        self.assertIn("DALI, aliased", verdict["what"])
        self.assertEqual(verdict["rounds"], [1.4, 1.4, 2])
        self.assertTrue(verdict["first_target"]["met"])
        self.assertFalse(verdict["goal"]["met"])
        del results["tf.data, antialiased"]
        self.assertIsNone(verdicts.judge(target, results))

    def test_threads_must_scale_while_the_hand_loop_does(self):
        (target,) = checks.threads(ROWS["tokens"], 2)
        for ours, loop, met in ((17, 20, True), (15, 17, False), (15, 15, True)):
            results = {each.name: timed(10) for each in target.baselines}
            results |= {target.subject.name: timed(ours), "hand loop": timed(loop)}
            goal = verdicts.judge(target, results)["goal"]
            self.assertEqual((goal["met"], "waived" in goal), (met, loop == 15))

    def test_stated_buffers_do_not_count_as_memory(self):
        (target,) = checks.CHECKS["memory"].targets(ROWS["tokens"], 2)
        for stated, met in ((172, True), (171, False)):
            sizes = {"peak_bytes": 1300, "source_bytes": 1000, "stated_bytes": stated}
            results = {target.subject.name: {k: v << 20 for k, v in sizes.items()}}
            self.assertEqual(verdicts.judge(target, results)["goal"]["met"], met)

    def test_python_and_pytorch_do_not_count_as_memory(self):
        row = checks.with_checks(ROWS["python-images"], ["memory", "replicas"], 2)
        (target,) = row.targets[1:]
        sizes = {"peak_bytes": 1000, "source_bytes": 50, "stated_bytes": 300}
        for loaded, met in ((572, True), (571, False)):
            sizes["loaded_bytes"] = loaded
            results = {target.subject.name: {k: v << 20 for k, v in sizes.items()}}
            self.assertEqual(verdicts.judge(target, results)["goal"]["met"], met)

    def test_a_cliff_is_a_steep_fall_that_is_not_noise(self):
        ratios = [[0.9] * 3, [0.4] * 3, [], [0.7] * 3, [0.2, 0.3, 0.8], [0.5] * 3]
        points = [
            {
                "value": value,
                "targets": [verdicts.median_and_range(each)] if each else [],
            }
            for value, each in enumerate(ratios)
        ]
        sweeps.mark_cliffs(points)
        cliffs = {p["value"]: p["cliff_from"] for p in points if p.get("cliff_from")}
        self.assertEqual(cliffs, {1: [0]})


if __name__ == "__main__":
    unittest.main()
