"""CSV and JSON Lines, as Python's own modules write them and as people save them."""

import csv
import gzip
import io
import json
import math
import random
import unittest

from numpy_pipelines import text_of
from table_files import TableTest, as_bytes

TYPED = {"id": "int64", "x": "float64", "text": "string"}
PIECES = ["a", "word ", ",", '"', "\n", "\r\n", "\t", "é", "日本", "\\", " ", "{"]


def random_rows(count):
    dice = random.Random(count)
    return [
        {
            "id": n,
            "x": dice.uniform(-9, 9),
            "text": "".join(dice.choices(PIECES, k=dice.randrange(30))),
        }
        for n in range(count)
    ]


class Streams:
    """What holds of both formats."""

    def source(self, *contents, ending="", **arguments):
        prefix = f"t{len(list(self.folder.iterdir()))}-"
        for n, content in enumerate(contents):
            self.put(f"{prefix}{n}.{self.name}{ending}", content)
        return {self.name: {"files": f"{prefix}*"} | arguments}

    def test_rows_are_as_they_were_written(self):
        rows = random_rows(3000)
        text = self.text(rows)
        self.assertEqual(self.rows(self.source(text)), as_bytes(rows))
        packed = self.source(gzip.compress(text.encode()), ending=".GZ", columns=TYPED)
        self.assertEqual(self.rows(packed), as_bytes(rows))
        for shuffle in ("global_shuffle", "block_shuffle", {"shuffle": 500}):
            shuffled = self.rows(self.source(text), shuffle)
            self.assertEqual(
                sorted(shuffled, key=lambda row: row["id"]), as_bytes(rows)
            )

    def test_marks_empty_lines_and_empty_files(self):
        lines = self.text([{"id": 1}, {"id": 2}]).splitlines()
        text = "\ufeff\n" + "\r\n \n\n".join(lines)
        source = self.source("", "\ufeff", text, self.text([]), text + "\n\n")
        self.assertEqual(self.column("id", source), [1, 2, 1, 2])
        self.assertEqual(
            sorted(self.column("id", source, "global_shuffle")), [1, 1, 2, 2]
        )

    def test_an_error_names_its_line_however_it_is_reached(self):
        rows = random_rows(12_000)
        rows[11_500]["x"] = "oops"
        text = "\n" + self.text(rows)
        place = f"line {text[: text.index('oops')].count(chr(10)) + 1}:"
        source, state = self.source(text), self.folder / "state"
        for stages in ([], ["global_shuffle"], [{"shuffle": 2000}]):
            self.refused(
                [source, *stages, {"batch": 500}],
                f"-0.{self.name}, {place}",
                "'x'",
                "oops",
            )
        batches = text_of(source, {"batch": 500})
        self.dump(batches, "--steps", "20", "--save-state", state)
        self.assert_refused(batches, place, flags=["--restore-state", state])
        self.assertEqual(
            self.skipping(source), [n for n in range(12_000) if n != 11_500]
        )
        self.assertEqual(len(self.skipping(source, {"select": ["id"]})), 12_000)

    def test_a_later_value_does_not_retype_its_column(self):
        rows = [{"id": n} for n in range(10_050)] + [{"id": 0.5}]
        self.refused(
            [self.source(self.text(rows)), {"batch": 5000}], "'0.5' does not fit int64"
        )

    def test_types_are_guessed(self):
        rows = [
            {
                "int": 1,
                "float": 1,
                "bool": True,
                "big": 2**64 - 1,
                "huge": 10**30,
                "text": "a",
            },
            {
                "int": -2,
                "float": 2.5,
                "bool": False,
                "big": 1,
                "huge": 10**31,
                "text": "b",
            },
        ]
        (step,) = self.dump(text_of(self.source(self.text(rows))), "--steps", "1")
        self.assertEqual(
            [tensor["dtype"] for tensor in step["replicas"][0].values()],
            ["int64", "float64", "bool", "uint64", "string", "string"],
        )

    def test_numbers(self):
        values = [3.0, 2**53 + 1, 1e3, 2**63, 0.5, math.nan, 1e30]
        text = self.text([{"id": n, "x": x} for n, x in enumerate(values)])
        whole = self.source(text, columns={"id": "int8", "x": "int64"})
        self.assertEqual(self.skipping(whole), [0, 1, 2])
        self.assertEqual(self.column("x", whole, {"take": 3}), [3, 2**53 + 1, 1000])
        self.assertTrue(
            math.isnan(self.column("x", self.source(text, columns={"x": "float32"}))[5])
        )
        self.assertEqual(
            self.skipping(self.source(text, columns={"id": "int8", "x": "float16"})),
            [0, 2, 4, 5],
        )

    def test_missing_values(self):
        text = self.text([{"id": 0, "x": 1}, {"id": 1, "x": None}])
        self.assertEqual(
            self.column("x", self.source(text, columns={"x": {"default": -1}})), [1, -1]
        )
        self.refused([self.source(text)], "'x'", "missing", "default")
        self.refused(
            [self.source(text, columns={"x": {"default": "a"}})],
            "'x'",
            "default",
            "'a'",
        )
        self.refused([self.source(text, columns=["idd"])], "idd", "'id'")

    def test_other_encodings_and_formats(self):
        text = self.text([{"id": 1, "text": "Zoë"}])
        self.refused([self.source(text.encode("utf-16"))], "UTF-16")
        result = self.refused([self.source(text.encode("cp1252"))], "UTF-8", "Zo\\353")
        self.assertNotIn("\ufffd", result.stderr)
        self.refused(
            [{self.name: "data/rows-none.parquet"}], "Parquet", "read it with parquet"
        )
        cut = gzip.compress(self.text(random_rows(9000)).encode())[:-999]
        self.refused(
            [self.source(cut, ending=".gz"), {"batch": 1000}], ".gz, line", "cut short"
        )

    def test_workers_and_restores(self):
        rows = random_rows(900)
        source = self.source(self.text(rows[:400]), self.text(rows[400:]))
        for shuffle in (
            {"shuffle": {"buffer_size": 99, "seed": 1}},
            {"block_shuffle": {"seed": 1}},
        ):
            self.assert_resumes(source, shuffle, {"batch": 90})
        shares = [
            self.ids(
                source,
                {"batch": 90},
                flags=["--workers", "3", "--worker-index", str(n), "--replicas", "1"],
                strategy={"auto_shard": "DATA"},
            )
            for n in range(3)
        ]
        self.assertEqual(sorted(x for share in shares for x in share), list(range(900)))

    def test_inspect_prints_a_pipeline_that_runs(self):
        rows = [*random_rows(500), {"id": None, "x": 1, "text": ""}]
        path = self.put(f"rows.{self.name}.gz", gzip.compress(self.text(rows).encode()))
        info = self.starter(path)
        self.assertEqual((info["format"], info["rows"]), (self.name, 501))


class Csv(Streams, TableTest):
    name = "csv"

    def text(self, rows, **dialect):
        file = io.StringIO()
        writer = csv.DictWriter(file, list(rows[0]) if rows else ["id"], **dialect)
        writer.writeheader()
        writer.writerows(rows)
        return file.getvalue()

    def test_dialects(self):
        rows = random_rows(300)
        for source in (
            self.source(
                self.text(rows, delimiter=";", quoting=csv.QUOTE_ALL), delimiter=";"
            ),
            self.source(self.text(rows, delimiter="\t"), ending=".TSV"),
            self.source(self.text(rows, lineterminator="\r", quoting=csv.QUOTE_ALL)),
            self.source('A "title\n\n' + self.text(rows), skip_lines=2),
            self.source(self.text(rows).partition("\n")[2], header=list(TYPED)),
        ):
            self.assertEqual(self.rows(source), as_bytes(rows))
        self.assertEqual(
            self.rows(self.source("1, 2\n", header=False)), [{"f0": 1, "f1": 2}]
        )
        self.assertEqual(self.rows(self.source(", a \n0,1\n")), [{"f0": 0, "a": 1}])

    def test_columns_go_by_name_in_each_file(self):
        source = self.source("id,x\n0,5\n", "y,x,id\n,6,1\n")
        self.assertEqual(self.rows(source), [{"id": 0, "x": 5}, {"id": 1, "x": 6}])
        lacking = self.source("id,x\n0,5\n", "id,y\n1,6\n")
        self.refused([lacking, "ignore_errors"], "-1.csv", "'id,y'", "'x'")
        self.assertEqual(self.skipping(lacking, {"select": ["id"]}), [0, 1])
        self.refused([self.source("a,a\n1,2\n")], "'a'", "several columns")

    def test_a_wrong_header_gets_its_likely_cause(self):
        for text, cause in {
            "id;x\n1;2\n": 'delimiter: ";"',
            "id\tx\n1\t2\n": 'delimiter: "\\t"',
            "Report\n\nid,x\n1,2\n": "skip_lines: 2",
            "Report,\nid,x\n1,2\n": "skip_lines: 1",
            "A,,B\nid,x,y\n1,2,3\n": "skip_lines: 1",
            "1,2\n3,4\n": "no header",
        }.items():
            for columns in (["id"], None):
                self.refused([self.source(text, columns=columns)], "header '", cause)
        self.refused([self.source("ID,x\n1,2\n", columns=["id"])], "did you mean 'ID'")

    def test_a_mistake_among_numbers_does_not_make_them_text(self):
        text = "id,x,\n0,1,\n1,#DIV/0!,\n2,3,\n"
        self.refused([self.source(text)], "'x'", "'#DIV/0!' on line 3", "`dtype`")
        typed = self.source(text, columns={"id": {}, "x": "int8"})
        self.assertEqual(self.skipping(typed), [0, 2])
        self.assertEqual(self.rows(self.source("id,\n0,\n")), [{"id": 0}])

    def test_rows_of_other_lengths_and_open_quotes(self):
        source = self.source("id,x\n0,0\n1\n2,2,2\n3,3\n")
        self.refused([source], "line 3", "has 1 cell, but the header has 2")
        self.assertEqual(self.skipping(source), [0, 3])
        text = 'id,x\n0,a\n1,"b\n2,c\n'
        self.refused([self.source(text)], "line 3", "never closed")
        self.assertEqual(
            self.column("x", self.source(text, quoting=False)), [b"a", b'"b', b"c"]
        )

    def test_stray_quotes_do_not_join_rows(self):
        source = self.source('id\tx\n1\t"a\n2\tb\n3\t"c d\n4\t5" disk\n', ending=".tsv")
        self.refused([source], "line 2", "closing quote", "quoting: false")
        self.assertEqual(self.skipping(source), [4])

    def test_spaces_are_a_row_of_a_lone_text_column(self):
        source = self.source(" \nx\na\n \n\n\t\nb\n")
        self.assertEqual(self.column("x", source), [b"a", b" ", b"\t", b"b"])
        self.assertEqual(self.rows(self.source(",f0\n1,2\n")), [{"f0_": 1, "f0": 2}])

    def test_words_for_missing_values_and_lists(self):
        text = 'n,s,l\nNA,NA,"1, 2"\n\\N,,\n 3 ,x,[4]\n'
        columns = {
            "n": {"default": 0},
            "s": {"default": "?"},
            "l": {"dtype": "int8", "shape": [-1]},
        }
        self.assertEqual(
            [
                list(row.values())
                for row in self.rows(self.source(text, columns=columns))
            ],
            [[0, b"NA", [1, 2]], [0, b"?", []], [3, b"x", [4]]],
        )
        pairs = {"l": {"dtype": "string", "shape": [2]}}
        source = self.source("l\na|b\nc\n", columns=pairs, list_delimiter="|")
        self.assertEqual(self.column("l", source, {"take": 1}), [[b"a", b"b"]])
        self.refused([source], "line 3", "[1]", "[2]")

    def test_inspect_finds_the_delimiter_and_a_missing_header(self):
        self.assertEqual(self.starter(self.put("a.csv", "a;b\n1;2\n"))["rows"], 1)
        self.assertEqual(
            self.starter(self.put("b.tsv", "0\t5\tx\n1\t\ty\n"))["rows"], 2
        )

    def test_a_number_that_underflows_is_zero(self):
        text = "x\n1.5\n1e-400\n"
        for arguments in ({}, {"columns": {"x": "float32"}}):
            self.assertEqual(self.column("x", self.source(text, **arguments)), [1.5, 0])
        whole = self.source("x\n1e-400\n", columns={"x": "int64"})
        self.refused([whole], "'1e-400' does not fit int64")
        self.assertEqual(self.column("x", self.source("x\n1e400\n")), [b"1e400"])


class JsonLines(Streams, TableTest):
    name = "jsonl"

    def text(self, rows):
        return "".join(
            json.dumps(row, ensure_ascii=row.get("id") == 7) + "\n" for row in rows
        )

    def test_members_and_lists(self):
        rows = [
            {"m": None, "chat": [], "a.b": 1, "l": [[1, 2]]},
            {"m": {"x": {"y": 2}}, "chat": [{"who": "a"}, {}], "a": {"b": 2}, "l": []},
        ]
        columns = {
            "m": {"default": 0},
            "chat": {"default": "?"},
            "a.b": {},
            "l": {"shape": [-1, 2]},
        }
        self.assertEqual(
            self.rows(self.source(self.text(rows), columns=columns)),
            [
                {"m.x.y": 0, "chat.who": [], "a.b": 1, "l": [[1, 2]]},
                {"m.x.y": 2, "chat.who": [b"a", b"?"], "a.b": 2, "l": []},
            ],
        )

    def test_lines_that_are_not_one_object(self):
        bad = [
            '{"id": 1',
            '{"id": 2}{"id": 3}',
            "[4]",
            "5",
            '{"id": 6, "id": 6}',
            '{"id": tru}',
        ]
        bad += [
            '{"id": }',
            '{"id": "8"}',
            '{"id": [9]}',
            '{"id": {"a": 1}}',
            '{"id": 1,}',
            "{}",
        ]
        source = self.source(
            "\n".join(['{"id": 0}', *bad, '{"id": 99} ']),
            columns={"id": {"dtype": "int8", "shape": []}},
        )
        self.assertEqual(self.skipping(source), [0, 99])
        self.refused([source], "line 2", "one JSON object")
        self.refused([self.source('[{"id": 1}]')], "JSON array")
        self.refused([self.source('{\n  "id": 1\n}\n')], "line 1", "one JSON object")
        deep = '{"id": 1}\n{"id": ' + "[" * 99_999 + "]" * 99_999 + "}"
        self.assertEqual(self.skipping(self.source(deep)), [1])

    def test_columns_whose_type_cannot_be_told(self):
        text = self.text([{"id": 0, "null": None, "mixed": 1}, {"id": 1, "mixed": "a"}])
        self.assertEqual(self.skipping(self.source(text), {"select": ["id"]}), [0, 1])
        self.refused([self.source(text, columns=["null"])], "only nulls", "`dtype`")
        self.refused([self.source(text, columns=["mixed"])], "several types")
        self.assertEqual(
            self.column("mixed", self.source(text, columns={"mixed": "string"})),
            [b"1", b"a"],
        )
        rare = {"rare": {"dtype": "int8", "default": 1}}
        self.assertEqual(
            self.column("rare", self.source(text, '{"rare": 2}', columns=rare)),
            [1, 1, 2],
        )


if __name__ == "__main__":
    unittest.main()
