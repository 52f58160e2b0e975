"""Megatron's corpora and its order of samples, written again with NumPy."""

import math
import struct

import numpy as np

CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}
CODES |= {"float64": 6, "float32": 7}
PARTS = ["train", "validation", "test"]


def random_documents(seed, count, longest=12, vocabulary=120):
    """Some are empty."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, longest + 1, count)
    return [rng.integers(1, vocabulary, length).tolist() for length in lengths]


def corpus_files(documents, dtype="uint16"):
    """The bytes of the .idx and of the .bin."""
    count = len(documents)
    lengths = np.array([len(each) for each in documents], "<i4")
    offsets = (np.cumsum(lengths, dtype="<i8") - lengths) * np.dtype(dtype).itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, CODES[dtype], count, count + 1)
    tables = lengths, offsets, np.arange(count + 1, dtype="<i8")
    tokens = np.array([token for each in documents for token in each], dtype)
    return header + b"".join(table.tobytes() for table in tables), tokens.tobytes()


def write_corpus(prefix, documents, dtype="uint16"):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    index, tokens = corpus_files(documents, dtype)
    prefix.with_name(prefix.name + ".idx").write_bytes(index)
    prefix.with_name(prefix.name + ".bin").write_bytes(tokens)


def normalized(values):
    values = np.array(values, float)
    return (values / values.sum()).tolist()


def corpus_samples(documents, length, samples, seed, split, part):
    """Each as the (entry of the stream, token) of its length + 1 tokens."""
    bounds = np.cumsum([0, *normalized(split)])[PARTS.index(part) :]
    numbers = np.arange(*(round(each * len(documents)) for each in bounds[:2]))
    tokens = sum(len(documents[number]) for number in numbers)
    epochs = math.ceil(((samples or 0) * length + 1) / tokens)
    windows = (epochs * tokens - 1) // length
    before = ((epochs - 1) * tokens - 1) // length
    apart = epochs > 1 and samples - before < int(0.8 * ((tokens - 1) // length))
    random = np.random.RandomState(seed)

    def shuffled(values, cut):
        parts = np.split(values, [cut]) if apart else [values]
        return np.concatenate([random.permutation(each) for each in parts])

    order = shuffled(np.tile(numbers, epochs), (epochs - 1) * len(numbers))
    stream = [(i, token) for i, each in enumerate(order) for token in documents[each]]
    starts = shuffled(np.arange(windows), before) * length
    return [stream[start : start + length + 1] for start in starts]


def megatron_fields(
    corpora, weights, length, samples, seed, split=(1, 0, 0), part="train"
):
    if weights:
        weights = normalized(weights)
        sizes = [math.ceil(math.ceil(samples * each) * 1.005) for each in weights]
    else:
        sizes = [samples] if len(corpora) == 1 else [None] * len(corpora)
    own = [
        corpus_samples(documents, length, size, seed, split, part)
        for documents, size in zip(corpora, sizes, strict=True)
    ]
    shares = np.array(normalized(weights or [len(each) for each in own]))
    taken, rows = np.zeros(len(own), int), []
    for i in range(samples):
        corpus = np.argmax(shares * max(i, 1) - taken)
        rows.append(own[corpus][taken[corpus]])
        taken[corpus] += 1
    entries, tokens = np.array(rows).transpose(2, 0, 1)
    starts = np.diff(entries[:, :-1], prepend=-1) != 0
    places = np.arange(length)
    return {
        "inputs": tokens[:, :-1],
        "targets": tokens[:, 1:],
        "segments": np.cumsum(starts, axis=1),
        "positions": places - np.maximum.accumulate(starts * places, axis=1),
    }
