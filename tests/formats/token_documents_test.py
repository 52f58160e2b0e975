"""token_documents, on Megatron's corpora and on flat files of tokens."""

import json
import os
import struct
import subprocess
import unittest

import numpy as np

from corpora import corpus_files, random_documents, write_corpus
from numpy_pipelines import ArrayTest, text_of
from programs import BIN, mirrorfeed

EOT = 0


class DocumentsTest(ArrayTest):
    def setUp(self):
        super().setUp()
        os.environ["XDG_CACHE_HOME"] = str(self.folder / "cache")

    def documents(self, source, *stages, flags=()):
        elements = self.elements({"token_documents": source}, *stages, flags=flags)
        self.assertLessEqual(
            {each["tokens"].dtype.name for each in elements}, {"int32"}
        )
        return [each["tokens"].tolist() for each in elements]

    def assert_unread(self, source, *words):
        return self.assert_refused(text_of({"token_documents": source}), *words)


class Corpora(DocumentsTest):
    def test_each_dtype(self):
        documents = random_documents(1, 30, longest=150)
        for dtype in ("uint8", "int8", "int16", "uint16", "int32", "int64"):
            limits = np.iinfo(dtype if dtype != "int64" else "int32")
            own = [*documents, [limits.min, limits.max] * 40]
            write_corpus(self.folder / "c", own, dtype)
            self.assertEqual(self.documents("c"), own, dtype)
            self.assertEqual(self.documents({"files": "c", "mmap": False}), own)

    def test_names_and_globs(self):
        a, b = random_documents(1, 5), random_documents(2, 7)
        write_corpus(self.folder / "d/a_text", a)
        write_corpus(self.folder / "d/b_text", b, "int32")
        write_corpus(self.folder / "d/empty_text", [])
        for files in [
            "d/*",
            "d/*.idx",
            "d/*.bin",
            "d/*_text",
            "d/{a,b}_text",
            ["d/a_text.bin", "d/a_text.idx", "d/empty_text", "d/b_text"],
        ]:
            self.assertEqual(self.documents(files), a + b, files)
        self.assertEqual(self.documents(["d/b_text", "d/a_text"] * 2), (b + a) * 2)

    def test_megatrons_cache_folder_hides_no_corpus(self):
        for name, token in [("a", 1), ("b", 2), ("c", 3)]:
            write_corpus(self.folder / f"d/{name}_text", [[token]])
        (self.folder / "d/b_text/cache").mkdir(parents=True)
        for files in ("d/*_text", "d/*"):
            self.assertEqual(self.documents(files), [[1], [2], [3]])
        self.assertEqual(self.documents("d/b_text"), [[2]])

    def test_a_long_run_of_shifted_offsets(self):
        count = 300_000
        index, tokens = corpus_files([[1]] * count)
        offsets = np.frombuffer(bytearray(index), "<i8", count, 34 + 4 * count)
        offsets[1000:] -= 20
        self.put(
            "c.idx",
            index[: 34 + 4 * count] + offsets.tobytes() + index[34 + 12 * count :],
        )
        self.put("c.bin", tokens)
        self.assertEqual(self.assert_unread("c", "c.idx", "do not follow").stdout, "")

    def test_a_shuffle_of_corpora_with_long_documents(self):
        lengths = [65534, 3, 65535, 0, 65536, 200_000]
        long = [(np.arange(length) % 999).tolist() for length in lengths]
        short = random_documents(1, 1500)
        write_corpus(self.folder / "a", short + long)
        write_corpus(self.folder / "b", long + short)
        shuffle = {"global_shuffle": {"seed": 1}}
        every = short + long + long + short
        order = self.values(text_of({"range": len(every)}, shuffle), "value")
        expected = [every[i] for i in order]
        self.assertEqual(self.documents(["a", "b"], shuffle), expected)
        source = {"token_documents": ["a", "b"]}
        packed = self.joined(source, shuffle, {"pack": 4096}, {"batch": 16})
        self.assert_same(
            packed["tokens"][packed["segments"] > 0],
            np.array([token for each in expected for token in each], "int32"),
        )

    def test_an_index_that_is_read_in_pieces(self):
        documents = [[i % 7] * (i % 3) for i in range(1_100_000)]
        documents[2**18] = [1] * 70_000
        write_corpus(self.folder / "c", documents)
        every = {"shard": {"num_shards": 2**16, "index": 0}}
        self.assertEqual(self.documents("c", every), documents[:: 2**16])

    def test_modes_may_follow_the_tables(self):
        documents = random_documents(1, 9)
        index, tokens = corpus_files(documents)
        self.put("c.idx", index + bytes(9))
        self.put("c.bin", tokens)
        self.assertEqual(self.documents("c"), documents)

    def test_an_index_that_is_cut_anywhere(self):
        index, tokens = corpus_files([[1, 2], [3]])
        self.put("c.bin", tokens)
        for size in range(len(index)):
            self.put("c.idx", index[:size])
            self.assertEqual(self.assert_unread("c", "c.idx", "cut short").stdout, "")

    def test_damage(self):
        index, tokens = corpus_files([[1, 2], [3], [4, 5]])

        def patched(at, form, *values):
            return (
                index[:at]
                + struct.pack(form, *values)
                + index[at:][struct.calcsize(form) :]
            )

        for idx, bin_, *words in [
            (index, tokens[:-2], "c.bin", "too short", "c.idx"),
            (index, tokens[:-1], "c.bin", "too short"),
            (index, b"", "c.bin", "too short"),
            (index, tokens + b"\0", "c.bin", "too long"),
            (index, tokens + b"\0\0", "c.bin", "too long"),
            (index + b"\0", tokens, "c.idx", "too long"),
            (index + b"MFL", tokens, "c.idx", "too long"),
            (index + b"MFLISTS\nmask\n", tokens, "c.idx", "other lists"),
            (index + b"MFLISTS\n../x\n\n", tokens, "c.idx", "other lists"),
            (index + b"MFLISTS\nmask\n\n", tokens, "c.mask.npy"),
            (b"x" + index[1:], tokens, "c.idx", "MMIDIDX"),
            (patched(9, "<Q", 2), tokens, "c.idx", "version 2"),
            (patched(17, "B", 7), tokens, "c.idx", "float32"),
            (patched(17, "B", 9), tokens, "c.idx", "dtype code 9"),
            (patched(18, "<q", -1), tokens, "c.idx", "count -1"),
            (patched(26, "<q", 2**62), tokens, "c.idx", "count"),
            (patched(34, "<3i", 4, -1, 2), tokens, "c.idx", "document 1", "-1"),
            (patched(54, "<q", 2), tokens, "c.idx", "offsets of document 0"),
            (patched(46, "<2q", -4, 0), tokens, "c.idx", "offsets of document 0"),
            (patched(46, "<2q", 2**40, 2**40 + 4), tokens, "c.idx", "offsets"),
        ]:
            with self.subTest(words):
                self.put("c.idx", idx)
                self.put("c.bin", bin_)
                self.assertEqual(self.assert_unread("c", *words).returncode, 1)
                self.assertEqual(
                    mirrorfeed("inspect", self.folder / "c.idx").returncode, 1
                )

    def test_a_missing_partner(self):
        index, tokens = corpus_files([[1, 2]])
        self.put("a.idx", index)
        self.put("b.bin", tokens)
        self.assert_unread("a.idx", "a.bin")
        self.assert_unread("b.bin", "b.idx", "end_of_text")
        self.assert_unread("none", "none.idx")
        self.assert_unread("none*", "no file matches")
        self.assert_unread({"files": "a", "dtype": "uint16"}, "end_of_text")

    def test_a_token_that_does_not_fit(self):
        for length in (1, 8, 32, 45):
            write_corpus(
                self.folder / "c", [[1], [1] * (length - 1) + [2**31]], "int64"
            )
            result = self.assert_unread("c", "c.bin, document 1", "2147483648")
            self.assertEqual(len(result.stdout.splitlines()), 1)
            self.assertEqual(self.documents("c", "ignore_errors"), [[1]])

    def test_files_that_change_during_a_run(self):
        for name in ("c.idx", "c.bin"):
            write_corpus(self.folder / "c", random_documents(1, 3000))
            file = self.write(text_of({"token_documents": "c"}, {"repeat": None}))
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with subprocess.Popen([BIN / "mirrorfeed", "dump", file], **pipes) as job:
                self.addCleanup(job.kill)
                job.stdout.readline()
                os.truncate(self.folder / name, 10)
                errors = job.communicate(timeout=300)[1].decode()
            self.assertEqual(job.returncode, 1, errors)
            self.assertIn(name, errors)

    def test_a_restore_goes_on_and_notices_other_tokens(self):
        documents = random_documents(1, 20)
        write_corpus(self.folder / "c", documents)
        state = self.folder / "state"
        first = self.documents("c", flags=["--steps", "7", "--save-state", state])
        flags = ["--restore-state", state]
        self.assertEqual(first + self.documents("c.idx", flags=flags), documents)
        write_corpus(self.folder / "c", [each[::-1] for each in documents])
        self.assert_refused(text_of({"token_documents": "c"}), "c.bin", flags=flags)

    def test_inspect(self):
        write_corpus(self.folder / "c", [[1, 2], [3]])
        for name in ("c.idx", "c.bin"):
            result = mirrorfeed("inspect", self.folder / name, "--json")
            info = json.loads(result.stdout)
            self.assertEqual((info["format"], info["rows"]), ("megatron", 2))
            tokens = self.values(info["pipeline"], "tokens", "--replicas", "1")
            self.assertEqual(sorted(filter(None, tokens)), [1, 2, 3])


class FlatFiles(DocumentsTest):
    def flat(self, files, **arguments):
        return self.documents({"files": files, "end_of_text": EOT, **arguments})

    def put_llmc(self, name, tokens):
        header = struct.pack("<3i", 20240520, 1, len(tokens)).ljust(1024, b"\0")
        return self.put(name, header + np.array(tokens, "uint16").tobytes())

    def test_the_token_ends_documents(self):
        tokens = [1, 2, EOT, EOT, 3, EOT, 4]
        expected = [[1, 2, EOT], [EOT], [3, EOT], [4]]
        for dtype in ("uint8", "uint16", ">u2", "uint32", "int64"):
            np.save(self.folder / "t.npy", np.array(tokens, dtype))
            self.assertEqual(self.flat("t.npy"), expected)
        self.put("t.bin", b"abc" + np.array(tokens[:-1], "uint16").tobytes())
        self.assertEqual(self.flat("t.bin", dtype="uint16", offset=3), expected[:-1])

    def test_a_token_that_no_file_has(self):
        self.put("a.bin", struct.pack("<3H", 1, 2, 3))
        source = {"files": "a.bin", "dtype": "uint16"}
        self.assert_unread(source | {"end_of_text": 9}, "a.bin", "end_of_text is 9")
        self.assertEqual(self.documents(source | {"end_of_text": 3}), [[1, 2, 3]])

    def test_the_token_begins_documents(self):
        np.save(self.folder / "0.npy", np.array([EOT, 1, EOT, 2]))
        np.save(self.folder / "1.npy", np.array([3, EOT, 4, EOT]))
        np.save(self.folder / "2.npy", np.array([], int))
        second = [[3], [EOT, 4], [EOT]]
        self.assertEqual(self.flat("*.npy"), [[EOT, 1], [EOT, 2], *second])
        self.assertEqual(self.flat("1.npy", end_of_text_first=True), second)
        self.put_llmc("t.bin", [3, EOT, 4, EOT])
        self.assertEqual(self.flat("t.bin"), second)
        self.assertEqual(
            self.flat("t.bin", end_of_text_first=False), [[3, EOT], [4, EOT]]
        )

    def test_a_file_of_several_parts_is_scanned_once(self):
        tokens = np.ones(5_000_000, "uint16")
        ends = [5, 63, 64, 2**21 - 1, 2**21, 2**22 + 1, len(tokens) - 1]
        tokens[ends] = EOT
        source = {"files": "t.npy", "end_of_text": EOT}

        def lengths():
            batch = {"padded_batch": {"batch_size": 1, "lengths": ["tokens"]}}
            stages = {"token_documents": source}, batch, {"select": ["tokens_length"]}
            return self.values(text_of(*stages), "tokens_length")

        np.save(self.folder / "t.npy", tokens)
        self.assertEqual(lengths(), np.diff(ends, prepend=-1).tolist())
        (index,) = self.folder.glob("cache/**/.t.npy.*.index")
        written = index.stat()
        self.assertEqual(lengths(), np.diff(ends, prepend=-1).tolist())
        self.assertEqual(index.stat().st_ino, written.st_ino)
        tokens[2**21] = 1
        np.save(self.folder / "t.npy", tokens)
        ends.remove(2**21)
        self.assertEqual(lengths(), np.diff(ends, prepend=-1).tolist())

    def test_the_command_index(self):
        self.put_llmc("t.bin", [EOT, 1, EOT, 2, 1])
        source = {"files": "t.bin", "end_of_text": EOT, "index_folder": "kept"}
        text = text_of({"token_documents": source})
        summary = json.loads(self.output("index", text, "--json"))
        self.assertEqual((summary["files"], summary["records"]), (1, 2))
        self.assertEqual(len(list(self.folder.glob("kept/.t.bin.*.index"))), 1)
        other = self.documents(source | {"end_of_text": 1})
        self.assertEqual(other, [[EOT], [1, EOT, 2], [1]])

    def test_mistakes_and_damage(self):
        self.put("bare.bin", bytes([1, 0, 0, 0, 2]))
        path = self.put_llmc("cut.bin", [1, 2, 3])
        os.truncate(path, path.stat().st_size - 2)
        np.save(self.folder / "float.npy", np.ones(3))
        np.save(self.folder / "wide.npy", np.array([1, 0, 2**31], "uint32"))
        np.save(self.folder / "narrow.npy", np.array([1, 0], "uint16"))
        for arguments, *words in [
            ({"files": "bare.bin"}, "bare.bin", "dtype"),
            ({"files": "bare.bin", "dtype": "uint16"}, "bare.bin", "byte 4"),
            ({"files": "bare.bin", "dtype": "float32"}, "integer"),
            ({"files": "cut.bin"}, "cut.bin", "cut short"),
            ({"files": "float.npy"}, "float.npy", "float64"),
            ({"files": "wide.npy"}, "wide.npy, document 1", "int32"),
            ({"files": "narrow.npy", "end_of_text": 128001}, "narrow.npy", "uint16"),
        ]:
            self.assert_unread({"end_of_text": EOT} | arguments, *words)


if __name__ == "__main__":
    unittest.main()
