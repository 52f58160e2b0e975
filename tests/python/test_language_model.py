"""Blends and changed runs from Python, and the example under torchrun."""

import json
import re
import subprocess
import time

import numpy as np
import pytest

import mirrorfeed as mf
from helpers import ROOT, host_feed, kill_tree, rows_of, run, started, torchrun

EXAMPLE = ROOT / "examples/torch_language_model.py"
# Each source has so many token ids of its own, of which the first ends a document.
IDS = 32
LENGTH = 32


def two_ranges(weights, batch_size):
    sources = [mf.range(1000), mf.range(2000, start=1000)]
    return mf.blend(sources, weights=weights).batch(batch_size)


def test_a_feed_goes_on_with_other_weights_and_another_batch_size():
    first = host_feed(two_ranges([3, 1], 4))
    first.skip(2)
    assert sorted(rows_of(first.next())) == [6, 7, 8, 1002]
    assert first.taken() == [9, 3]
    second = host_feed(two_ranges([0, 1], 2))
    second.load_state_dict(first.state_dict())
    assert second.taken() == [9, 3]
    step = second.next()
    assert (step.index, rows_of(step), second.taken()) == (3, [1003, 1004], [9, 5])


def test_schedules():
    sizes = [{"after": 1, "batch_size": 3}]
    weights = [{"after": 2, "weights": [0, 1]}]
    data = mf.blend(
        [mf.range(9), mf.range(0, start=-9)], weights=[1, 0], schedule=weights
    )
    batches = data.batch(2, schedule=sizes).take(2)
    assert [each["value"].tolist() for each in batches] == [[0, 1], [-9, -8, -7]]


def test_a_loader_skips_before_and_within_a_loop():
    loader = mf.torch.DataLoader(mf.range(12).batch(1))
    next(iter(loader))
    loader.skip(2)
    seen = []
    for batch in loader:
        seen.append(int(batch["value"]))
        if len(seen) == 1:
            loader.skip(7)
    assert seen == [2, 10, 11]
    assert len(list(loader)) == 12


def test_a_skip_past_a_function_of_unknown_state_is_refused_and_loses_nothing():
    data = mf.range(4).map(lambda row: row, pure=False, output={"value": "int64"})
    loader = mf.torch.DataLoader(data.batch(1))
    next(iter(loader))
    with pytest.raises(RuntimeError, match="declare it pure"):
        loader.skip(2)
    assert [int(batch["value"]) for batch in loader] == [0, 1, 2, 3]


def test_a_skip_keeps_a_state_that_was_saved_at_an_epochs_end():
    loader = mf.torch.DataLoader(mf.range(4).batch(1))
    states = [loader.state_dict() for _ in loader]
    loader.load_state_dict(states[-1])
    loader.skip(1)
    steps = []
    for epoch in range(states[-1]["epoch"], 2):
        loader.set_epoch(epoch)
        steps += [(batch.epoch, batch.step) for batch in loader]
    assert steps == [(1, 1), (1, 2), (1, 3)]


def test_dropped_tokens_are_counted():
    rows = mf.from_tensor_slices({"tokens": np.ones((3, 5), np.int32)})
    feed = host_feed(rows.pack(4, method="first_fit", overlong="truncate").batch(3))
    assert len(list(feed)) == 1
    assert (feed.skipped().tokens, feed.skipped().documents) == (3, 3)


def write_corpus(prefix, source):
    """Documents that count upwards, which a model can learn. No two are alike."""
    first = source * IDS
    documents = [
        (*(first + 1 + (start + i) % (IDS - 1) for i in range(length)), first)
        for start in range(10)
        for length in range(2, 50, 3)
    ]
    lists = [{"tokens": np.array(each, np.int32)} for each in documents]
    mf.from_generator(
        lambda: iter(lists), spec={"tokens": ("int32", [None])}
    ).save_corpus(prefix)
    return documents


def read_record(file):
    """The rows of each step. A kill may have cut a last line."""
    return dict(map(json.loads, file.read_text().split("\n")[:-1]))


def last_step(folder):
    return max(read_record(folder / "0.jsonl"))


def recorded_rows(folder, steps):
    """In the order of the global batches."""
    by_rank = [read_record(file) for file in sorted(folder.iterdir())]
    return [row for step in steps for rank in by_rank for row in rank[step]]


def test_it_is_killed_on_4_ranks_and_resumes_on_3_with_other_settings(tmp_path):
    corpora = [write_corpus(tmp_path / f"c{i}", i) for i in range(3)]

    def job(ranks, batch_size, weights, steps):
        record = tmp_path / f"on-{ranks}"
        record.mkdir()
        data = [x for i, w in enumerate(weights) for x in (w, tmp_path / f"c{i}")]
        flags = ["--data", *data, "--vocabulary", 3 * IDS, "--length", LENGTH]
        flags += ["--batch-size", batch_size, "--steps", steps, "--record", record]
        return torchrun(ranks, EXAMPLE, *flags, "--checkpoint", tmp_path / "run.pt")

    with started(*job(4, 8, [5, 2, 1], 10**9), stderr=subprocess.STDOUT) as first:
        assert any(line.startswith("60 steps:") for line in first.stdout)
        # Some steps are then lost with the model, and must be taken again.
        while last_step(tmp_path / "on-4") < 65:
            assert first.poll() is None
            time.sleep(0.01)
        kill_tree(first)
    reached = last_step(tmp_path / "on-4")
    last = (reached // 20 + 5) * 20
    output = run(*job(3, 20, [1, 3, 6], last))

    saved = min(read_record(tmp_path / "on-3/0.jsonl"))
    before = recorded_rows(tmp_path / "on-4", range(saved))
    after = recorded_rows(tmp_path / "on-3", range(saved, last))
    assert saved >= 60
    assert (len(before), len(after)) == (8 * saved, 20 * (last - saved))
    counts = []
    for source, documents in enumerate(corpora):
        own = [
            [row for row in rows if row[0] // IDS == source] for rows in (before, after)
        ]
        share = (
            len(before) * [5, 2, 1][source] / 8 + len(after) * [1, 3, 6][source] / 10
        )
        counts.append(len(own[0]) + len(own[1]))
        assert counts[-1] == pytest.approx(share, abs=2)
        # The audit: its tokens are whole documents, and each pass has each once.
        tokens = np.concatenate(own[0] + own[1])
        ends = np.flatnonzero(tokens == source * IDS) + 1
        seen = [tuple(each) for each in np.split(tokens, ends)[:-1]]
        assert len(seen) > len(documents)
        for start in range(0, len(seen), len(documents)):
            one_pass = seen[start : start + len(documents)]
            assert len(set(one_pass)) == len(one_pass)
            assert set(one_pass) <= set(documents)
    print(
        f"killed at step {reached}, resumed at {saved}; {LENGTH * sum(counts)} tokens"
    )
    print(output)
    loss, rows = re.findall(r"loss (\S+), rows (.*)", output)[-1]
    assert json.loads(rows) == counts
    # A guess among a source's ids would have 3.5.
    assert float(loss) < 1
