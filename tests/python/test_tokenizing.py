"""From raw text to a corpus: map_batches, save_corpus, and the example with both."""

import json
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, Truncation, models, pre_tokenizers

import mirrorfeed as mf
from helpers import ROOT, host_feed, rows_of, run

EXAMPLE = ROOT / "examples/tokenize_text.py"
WORDS = ["?", "<end>", "<user>", "<assistant>", "one", "two", "three"]
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}> {% generation %}{{ m.content }}"
    "{%- endgeneration %} {{ eos_token }} {% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def lists(data):
    return [{name: value.tolist() for name, value in row.items()} for row in data]


def count_up(batch):
    return {"tokens": [list(range(value)) for value in batch["value"]]}


@pytest.mark.parametrize("output", [None, {"tokens": ("int32", [None])}])
def test_rows_of_a_batch_may_differ_in_length(output):
    data = mf.range(20).map_batches(count_up, 6, output=output, pure=True)
    assert data.element_spec == {"tokens": ("int32" if output else "int64", (None,))}
    assert lists(data) == [{"tokens": list(range(n))} for n in range(20)]


def test_lists_may_vary_even_if_the_first_do_not():
    lengths = mf.from_tensor_slices(np.array([2] * 8 + [0, 5]))
    data = lengths.map_batches(count_up, 2)
    assert [len(row["tokens"]) for row in data] == [2] * 8 + [0, 5]


def test_lists_come_in_as_lists_and_rows_may_be_added_or_dropped():
    def twice_if_odd(batch):
        rows = [row for row in batch["tokens"] if len(row) % 2] * 2
        return {
            "pairs": [np.stack([row, -row], axis=1) for row in rows],
            "text": [str(len(row)) for row in rows],
            "ends": np.array([[row[0], row[-1]] for row in rows]).reshape(-1, 2),
        }

    data = mf.range(7).map_batches(count_up).map_batches(twice_if_odd, 2)
    rows = list(data)
    assert [row["text"] for row in rows] == ["1", "1", "3", "3", "5", "5"]
    assert rows[2]["pairs"].tolist() == [[0, 0], [1, -1], [2, -2]]
    assert rows[4]["ends"].tolist() == [0, 4]


def test_packed_results_can_be_restored():
    data = mf.range(40).map_batches(count_up, 7).pack(16).batch(2)
    with host_feed(data) as feed, host_feed(data, threads=1) as restored:
        for _ in range(9):
            feed.next()
        restored.load_state_dict(feed.state_dict())
        rest = [rows_of(step, "tokens") for step in restored]
        assert len(rest) == 16
        assert rest == [rows_of(step, "tokens") for step in feed]


@pytest.mark.parametrize(
    ("function", "output", "words"),
    [
        (lambda batch: {"x": [["a"], []]}, None, "must hold NumPy's numbers"),
        (lambda batch: {"x": 1}, None, "an item for each row"),
        (lambda batch: {"x": []}, None, "give map_batches `output`"),
        (lambda batch: {"x": [[300]]}, {"x": ("uint8", [None])}, "cannot hold"),
        (lambda batch: {"x": [[1]], "y": [1, 2]}, None, "first dimension"),
    ],
)
def test_mistakes_of_a_batchs_function(function, output, words):
    with pytest.raises(ValueError, match=words):
        list(mf.range(4).map_batches(function, 2, output=output))


def test_map_points_to_map_batches():
    with pytest.raises(ValueError, match="map_batches"):
        mf.range(4).batch(2).map(count_up)


def test_each_worker_calls_the_function_on_its_own_rows(tmp_path):
    seen = []

    def record(batch):
        seen.extend(batch["value"])
        return count_up(batch)

    data = mf.range(60).map_batches(record, 10, output={"tokens": ("int32", [None])})
    for index in range(3):
        seen.clear()
        saved = data.save_corpus(tmp_path / "c", workers=3, worker_index=index)
        assert sorted(seen) == list(range(20 * index, 20 * index + 20))
    assert saved == mf.SavedCorpus(True, 60, 1770, "uint16", [], mf.Skipped(0, []))
    assert lists(mf.token_documents(tmp_path / "c")) == lists(data)
    samples = mf.megatron([1, tmp_path / "c", 0.5, tmp_path / "c"], 8, 30, 1)
    assert len(list(samples)) == 30


def test_workers_with_their_own_data(tmp_path):
    for index in (1, 0):
        own = mf.from_tensor_slices({"tokens": np.full((index + 1, 2), index)})
        saved = own.save_corpus(
            tmp_path / "c", workers=2, worker_index=index, auto_shard="OFF"
        )
        assert saved.missing_workers == [0] * index
    rows = lists(mf.token_documents(tmp_path / "c"))
    assert [row["tokens"] for row in rows] == [[0, 0], [1, 1], [1, 1]]


def test_an_exception_leaves_no_corpus_and_skipped_rows_are_counted(tmp_path):
    def fail_late(batch):
        return count_up(batch) if batch["value"][0] < 30 else 1 / 0

    data = mf.range(40).map_batches(fail_late, 10)
    with pytest.raises(ZeroDivisionError):
        data.save_corpus(tmp_path / "c")
    assert not list(tmp_path.iterdir())
    saved = data.ignore_errors().save_corpus(tmp_path / "c", dtype="int32")
    assert (saved.documents, saved.dtype, saved.skipped.total) == (30, "int32", 1)
    with pytest.raises(FileExistsError):
        data.save_corpus(tmp_path / "c")


@pytest.fixture
def model(tmp_path):
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.truncation = Truncation(max_length=2)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"eos_token": "<end>", "chat_template": TEMPLATE}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


def write_rows(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=100)
        return
    with pa.output_stream(path, compression="zstd") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows).encode())


def words_of(tokens):
    return " ".join(WORDS[token] for token in tokens)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl.zst"])
def test_the_example_saves_text_by_two_workers(model, name):
    texts = [" ".join(WORDS[4 + (i + j) % 3] for j in range(i % 9)) for i in range(700)]
    write_rows(model / name, [{"text": text, "id": 1} for text in texts])
    for rank in "01":
        variables = os.environ | {"WORLD_SIZE": "2", "RANK": rank}
        arguments = model / name, "--model", model, "--save", model / "c"
        printed = run(EXAMPLE, *arguments, env=variables)
    assert printed.startswith("the corpus has 700 documents")
    saved = [words_of(row["tokens"]) for row in mf.token_documents(model / "c")]
    assert sorted(saved) == sorted(f"{text} <end>".strip() for text in texts)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl.zst"])
def test_the_example_masks_all_but_the_answers(model, name):
    def chat(*turns):
        roles = ["user", "assistant"] * 2
        pairs = zip(roles, turns, strict=False)
        return {"messages": [{"role": a, "content": b} for a, b in pairs]}

    write_rows(model / name, [chat("one", "two two", "three", "one"), chat("two")])
    arguments = EXAMPLE, model / name, "--model", model, "--chat"
    run(*arguments, "--save", model / "c")
    long, short = mf.token_documents(model / "c")
    assert words_of(short["tokens"]) == "<user> two <end>"
    assert short["loss_mask"].tolist() == [0, 0, 0]
    assert words_of(long["tokens"][long["loss_mask"] > 0]) == "two two <end> one <end>"
    printed = run(*arguments, "--pack", "16")
    assert printed == "1 rows have 16 tokens, 5 of them with a loss\n"
