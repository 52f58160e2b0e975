"""Corpora and flat files of tokens in a bucket."""

import json

import numpy as np

from corpora import corpus_files, megatron_fields, random_documents
from feeds import FeedTest, as_worker, npy
from probe import main

NO_CACHE = {"MIRRORFEED_CACHE_SIZE": "0"}


class RemoteTokens(FeedTest):
    def put(self, name, documents):
        index, tokens = corpus_files(documents)
        self.s3.put("data", f"{name}.idx", index)
        self.s3.put("data", f"{name}.bin", tokens)
        return f"s3://data/{name}"

    def test_documents_and_samples(self):
        corpora = [random_documents(i, 200) for i in range(2)]
        a, b = (self.put(f"both/{i}", each) for i, each in enumerate(corpora))
        tokens = [token for each in corpora[0] + corpora[1] for token in each]
        for files in ("s3://data/both/*", [a, f"{b}.bin"]):
            file = self.write({"token_documents": files})
            self.assertEqual(self.values(file, "tokens"), tokens)
        arguments = {"length": 9, "samples": 300, "seed": 1}
        source = {"megatron": {"data_path": [2, a, 1, b], **arguments}}
        self.assertEqual(
            self.values(self.write(source, {"batch": 8}), "targets"),
            megatron_fields(corpora, [2, 1], **arguments)["targets"].ravel().tolist(),
        )
        info = json.loads(self.output("inspect", f"{a}.idx", "--json"))
        self.assertEqual(info["rows"], 200)

    def test_a_worker_fetches_only_its_own_rows(self):
        prefix = self.put("large", [[7] * 100_000] * 80)
        stages = {"token_documents": prefix}, {"pack": 250_000}, {"batch": 8}
        self.proxy.reset_counts()
        flags = "--json", *as_worker(1, 8)
        report = self.output("run", self.write(*stages), *flags, **NO_CACHE)
        self.assertEqual(json.loads(report)["rows"], 4)
        self.assertLess(self.proxy.bytes, 1.25 * 4 * 500_000)

    def test_a_flat_file_is_scanned_once(self):
        tokens = (np.arange(3_000_000) % 1000).astype("uint16")
        self.s3.put("data", "flat.npy", npy(tokens))
        source = {"files": "s3://data/flat.npy", "end_of_text": 999}
        file = self.write({"token_documents": source}, {"skip": 2999})
        self.assertEqual(self.values(file, "tokens"), list(range(1000)))
        self.proxy.reset_counts()
        self.assertEqual(self.values(file, "tokens"), list(range(1000)))
        self.assertLess(self.proxy.bytes, tokens.nbytes / 2)

    def test_a_missing_partner(self):
        self.s3.put("data", "alone.idx", corpus_files([[1]])[0])
        job = self.start("dump", self.write({"token_documents": "s3://data/alone"}))
        self.assertIn("alone.bin", job.communicate(timeout=300)[1])
        self.assertEqual(job.returncode, 1)


if __name__ == "__main__":
    main(needs_s3=True)
