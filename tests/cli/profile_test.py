"""run --profile and --trace."""

import json
import unittest
from collections import defaultdict

from programs import CommandTest, mirrorfeed, with_growing_margin

ROWS = "pipeline: [range: 4000, map: {fn: add, value: 1}, batch: 200]"


class Profile(CommandTest):
    def test_a_slow_model_is_the_bottleneck(self):
        def attempt(seconds):
            flags = "--profile", "--step-time", f"{seconds * 1000 // 20}ms"
            text = self.output("run", ROWS, *flags)
            self.assertRegex(text, r"\d000 +[\d.]+ KiB +stage 1, Range")
            self.assertIn("Bottleneck: the trainer", text)

        with_growing_margin(1, attempt)

    def test_json_has_the_profile_only_if_asked(self):
        self.assertNotIn("profile", json.loads(self.output("run", ROWS, "--json")))
        flags = "--json", "--profile", "--path", "staged", "--epochs", "50"
        profile = json.loads(self.output("run", ROWS, *flags))["profile"]
        self.assertGreater(profile["links"][0]["bytes"], 0)
        self.assertIn("gathering rows", [work["name"] for work in profile["work"]])

    def test_reading_whole_files_is_blamed_on_storage(self):
        (self.folder / "big").write_bytes(bytes(16 << 20))

        def attempt(seconds):
            text = f"""pipeline: [list_files: big, repeat: {60 * seconds},
                map: {{fn: read_file}}, batch: 2]"""
            report = json.loads(self.output("run", text, "--json", "--profile"))
            self.assertEqual(report["profile"]["bottleneck"]["kind"], "storage")

        with_growing_margin(1, attempt)

    def test_a_trace_is_json_whose_spans_nest_on_each_thread(self):
        name = 'say "hi"\\.txt'
        (self.folder / name).write_text("a line\n" * 5000)
        trace = self.folder / "trace.json"
        text = json.dumps({"pipeline": [{"text_lines": name}, {"batch": 10}]})
        self.output("run", text, "--trace", trace)
        events = json.loads(trace.read_text("utf-8"))["traceEvents"]
        events = [event for event in events if event["ph"] == "X"]
        self.assertTrue(any("hi" in event["name"] for event in events))
        open_ends = defaultdict(list)
        for event in sorted(events, key=lambda e: (e["ts"], -e["dur"])):
            ends, end = open_ends[event["tid"]], event["ts"] + event["dur"]
            while ends and ends[-1] <= event["ts"] + 1e-4:
                ends.pop()
            self.assertLessEqual(end, min(ends, default=end) + 1e-4)
            ends.append(end)

    def test_a_trace_names_its_tracks(self):
        flags = "--workers", "2", "--worker-index", "1", "--trace", self.folder / "t"
        self.output("run", ROWS, *flags)
        events = json.loads((self.folder / "t.1").read_text("utf-8"))["traceEvents"]
        self.assertEqual({event["pid"] for event in events}, {2})
        names = defaultdict(dict)
        for event in events:
            if event["ph"] == "M":
                names[event["name"]][event["tid"]] = event["args"]["name"]
        self.assertEqual(list(names["process_name"].values()), ["worker 1"])
        spans = [event for event in events if event["ph"] == "X"]
        want = {span["tid"]: "feed" for span in spans}
        want |= {
            span["tid"]: "trainer" for span in spans if "trainer waits" in span["name"]
        }
        self.assertEqual(names["thread_name"], want)

    def test_a_trace_that_cannot_be_written_is_refused_at_once(self):
        endless = self.write("pipeline: [range: 9, repeat]")
        result = mirrorfeed("run", endless, "--trace", self.folder / "no/trace")
        self.assert_fails(result, 1, "no/trace")


if __name__ == "__main__":
    unittest.main()
