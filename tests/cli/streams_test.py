"""Files, inner pipelines and `inspect`, through the command."""

import io
import json
import tarfile
import unittest

from programs import DATA, FIXTURES, CommandTest, mirrorfeed


class Inspect(CommandTest):
    def survey(self, path):
        result = mirrorfeed("inspect", path, "--json")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return json.loads(result.stdout)

    def test_each_format_is_told_and_its_pipeline_runs(self):
        for path, name, rows, fields in [
            (FIXTURES / "examples.tfrecord.gz", "tfrecord", 8, 4),
            (FIXTURES / "examples.tfrecord.zlib", "tfrecord", 8, 4),
            (DATA / "not_example.tfrecord", "tfrecord", 5, 0),
            (FIXTURES / "gnu.tar", "tar", 3, 2),
            (FIXTURES / "python-gnu.tar.gz", "tar", 3, 2),
            (FIXTURES / "llmc.bin", "llm.c tokens", 10, 1),
            (FIXTURES / "part-1.npy", "npy", 2, 1),
            (DATA / "plain.npz", "npz", None, None),
            (DATA / "labels.idx.gz", "idx", None, 1),
            (DATA / "crlf.txt", "text", None, 1),
        ]:
            with self.subTest(path.name):
                survey = self.survey(path)
                self.assertEqual(survey["format"], name)
                self.assertIn(rows, (None, survey["rows"]))
                self.assertIn(fields, (None, len(survey["fields"])))
                text = mirrorfeed("inspect", path).stdout
                delivered = json.loads(self.output("run", text, "--json"))["rows"]
                self.assertEqual(delivered, 1 if "llm" in name else survey["rows"])

    def test_features_that_vary_are_lists(self):
        fields = self.survey(FIXTURES / "examples.tfrecord")["fields"]
        shapes = {name: field["shape"] for name, field in fields.items()}
        self.assertEqual(shapes, {"id": [], "name": [], "tokens": [-1], "weights": [3]})

    def test_names_stay_text(self):
        odd = 'x\n  - take: 0 # "*?'
        with tarfile.open(self.folder / odd, "w") as archive:
            archive.addfile(tarfile.TarInfo("a." + odd))
            archive.addfile(tarfile.TarInfo("a.key"))
        (step,) = self.dump(mirrorfeed("inspect", self.folder / odd).stdout)
        self.assertEqual(set(step["replicas"][0]), {"key", "key_", odd})

    def test_damage_follows_what_is_good(self):
        result = mirrorfeed("inspect", DATA / "cut_in_data.tfrecord")
        self.assertIn("# rows: 3\n", result.stdout)
        self.assert_fails(result, 1, "cut_in_data.tfrecord, at byte", "cut short")
        self.assert_fails(mirrorfeed("inspect", "missing"), 1, "missing: cannot open")


class Pipelines(CommandTest):
    def fields(self, stages, more=""):
        (step,) = self.dump(f"pipeline: [{stages}]\n{more}")
        return {name: each["data"] for name, each in step["replicas"][0].items()}

    def refuses(self, stages, *words):
        result = mirrorfeed("dump", self.write(f"pipeline: [{stages}]"))
        self.assert_fails(result, 2, "p.yaml:1:", *words)

    def test_arrays_are_joined_and_cut_into_windows(self):
        array = "{windows: {npy: fixtures/part-*.npy}, length: 2}"
        got = self.fields(f"from_tensor_slices: {{x: {array}}}, batch: 9")
        self.assertEqual(got["x"], [0, 1, 2, 3, 2, 3, 4, 5, 6, 7, 8, 9])

    def test_a_shards_own_metadata_is_no_sample(self):
        with tarfile.open(self.folder / "s.tar", "w") as archive:
            for name in (
                "__meta__/a.json",
                "__a.b__",
                "__c__.x",
                "d/__e__/f.x",
                "__/g.x",
            ):
                archive.addfile(tarfile.TarInfo(name))
        got = self.fields("webdataset: {files: s.tar, fields: {x: x}}, batch: 9")
        self.assertEqual(got["key"], ["__c__", "d/__e__/f", "__/g"])

    def test_an_unusual_blocking_factor_is_named(self):
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as archive:
            archive.addfile(tarfile.TarInfo("a.x"))
        file = self.write("pipeline: [webdataset: {files: s.tar, fields: {x: x}}]")
        for factor, status in (20, 0), (2048, 0), (126, 1), (4096, 1):
            (self.folder / "s.tar").write_bytes(
                out.getvalue().ljust(512 * factor, b"\0")
            )
            result = mirrorfeed("run", file)
            self.assertEqual(result.returncode, status)
            self.assertEqual("blocking factor" in result.stderr, bool(status))

    def test_padding_takes_a_value_for_each_field(self):
        got = self.fields("""range: 3, map: arange, padded_batch: {batch_size: 3,
            padding_value: {value: 7}, pad_to_multiple: 3, lengths: value}""")
        self.assertEqual(got["value"], [7, 7, 7, 0, 7, 7, 0, 1, 7])
        self.assertEqual(got["value_length"], [0, 1, 2])

    def test_strings_reach_the_device_as_bytes_and_offsets(self):
        source = "from_tensor_slices: {s: {values: [ab, c], dtype: string}}"
        more = "strategy: {replicas: 1, destinations: {s: device}}"
        got = self.fields(f"{source}, batch: 2", more)
        self.assertEqual(got, {"s": [97, 98, 99], "s.offsets": [0, 2, 3]})

    def test_an_inner_pipeline_may_need_real_values(self):
        got = self.fields("""list_files: fixtures/part-*.npy,
            flat_map: [from_tensor_slices: {x: {npy: $path}}], batch: 9""")
        self.assertEqual(got["x"], list(range(10)))

    def test_a_value_may_decide_a_shape(self):
        got = self.fields("""range: {start: 1, stop: 4}, flat_map: [range: 3,
            batch: {batch_size: $value, drop_remainder: true}], unbatch, batch: 9""")
        self.assertEqual(got["value"], [0, 1, 2, 0, 1, 0, 1, 2])

    def test_mistakes_in_inner_pipelines_show_before_any_step(self):
        self.refuses("range: 0, flat_map: [range: $valeu]", "did you mean 'value'")
        self.refuses("range: 2, flat_map: [range: 2, bach: 2]", "did you mean 'batch'")
        self.refuses("range: 2, batch: 2, flat_map: [range: $value]", "a scalar")
        self.refuses("range: 1" + ", flat_map: [range: 1" * 9 + "]" * 9, "8 deep")

    def test_what_is_skipped_is_reported(self):
        text = "pipeline: [tfrecord: [gone, data/cut_in_data.tfrecord], ignore_errors]"
        skipped = json.loads(self.output("run", text, "--json"))["skipped"]
        self.assertEqual(skipped["count"], 2)
        self.assertIn("gone: cannot open", skipped["errors"][0])
        self.assertRegex(
            self.output("run", text), r"Skipped 2 errors:\n.*\n.*cut short"
        )

    def test_plans_show_branches_and_their_seeds(self):
        text = "pipeline: [zip: [[range: 3, shuffle: 3], [text_lines: data/utf8.txt]]]"
        self.assertRegex(self.output("explain", text), r"from\n +TextLines\(data/")
        report = json.loads(self.output("run", text, "--json"))
        self.assertEqual([each["stage"] for each in report["drawn_seeds"]], ["Shuffle"])


if __name__ == "__main__":
    unittest.main()
