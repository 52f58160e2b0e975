"""The peers of bench/compare-language. It times some batches, and prints JSON.

language_loaders.py LOADER PROCESSES PREFIX SAMPLES BATCHES

It stops after BATCHES, or with 0 after some seconds. Imports count neither for the time
nor for the memory, which is that of this process alone.
"""

import importlib
import importlib.metadata
import json
import logging
import re
import sys
import time
import types
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from language_data import BATCH, LENGTH, VOCABULARY

SECONDS = 2
SEED = 1234
MEGATRON = "megatron.core.datasets"


def megatron_dataset(
    prefixes: list[str], weights: list[float] | None, sizes: list[int], **settings: Any
) -> Any:
    """Its three parts. It makes no masks, and writes no cache, which is quickest."""
    gpt = importlib.import_module(f"{MEGATRON}.gpt_dataset")
    builders = importlib.import_module(f"{MEGATRON}.blended_megatron_dataset_builder")
    config = gpt.GPTDatasetConfig(
        blend=(prefixes, weights),
        path_to_cache="",
        tokenizer=types.SimpleNamespace(
            eod=0, vocab_size=VOCABULARY, unique_identifiers={}
        ),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
        **settings,
    )
    builder = builders.BlendedMegatronDatasetBuilder
    return builder(gpt.GPTDataset, sizes, lambda: True, config).build()


def megatron(
    loader: str, prefix: str, samples: int, processes: int
) -> Iterable[list[Any]]:
    """As "megatron-documents" it also marks documents, which mirrorfeed always does."""
    settings = {"random_seed": SEED, "sequence_length": LENGTH, "split": "1,0,0"}
    settings["inter_document_masking"] = loader == "megatron-documents"
    dataset = megatron_dataset([prefix], None, [samples, 0, 0], **settings)[0]
    batches = sys.modules["torch.utils.data"].DataLoader
    for batch in batches(dataset, BATCH, num_workers=processes):
        yield [batch["tokens"], batch["labels"]]


class Documents:
    """A source for Grain. Each process maps the files itself."""

    def __init__(self, prefix: str, longest: int) -> None:
        self.prefix, self.longest = prefix, longest
        self.count = int(np.fromfile(f"{prefix}.idx", "<i8", 1, offset=18)[0])
        self.arrays: list[Any] = []

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> dict[str, Any]:
        if not self.arrays:
            index, count = f"{self.prefix}.idx", self.count
            # A plain array is sliced more quickly than a memmap.
            self.arrays = [
                np.asarray(np.memmap(index, "<i4", "r", 34, count)),
                np.asarray(np.memmap(index, "<i8", "r", 34 + 4 * count, count)),
                np.asarray(np.memmap(f"{self.prefix}.bin", "<u2", "r")),
            ]
        lengths, offsets, tokens = self.arrays
        start = int(offsets[number]) // 2
        end = start + min(int(lengths[number]), self.longest)
        return {"tokens": tokens[start:end].astype(np.int32)}


def grain_packing(method: str, prefix: str, processes: int) -> Iterable[list[Any]]:
    grain = sys.modules["grain"]
    source = Documents(prefix, LENGTH if method == "best_fit" else sys.maxsize)
    data = grain.MapDataset.source(source).shuffle(seed=SEED)
    data = data.to_iter_dataset(
        grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    )
    lengths = {"tokens": LENGTH}
    if method == "best_fit":
        data = grain.experimental.BestFitPackIterDataset(
            data, length_struct=lengths, num_packing_bins=128, shuffle_bins=False
        )
    else:
        data = grain.experimental.ConcatThenSplitIterDataset(
            data, length_struct=lengths
        )
    data = data.batch(BATCH)
    if processes:
        data = data.mp_prefetch(grain.MultiprocessingOptions(num_workers=processes))
    for batch in data:
        yield [batch["tokens"]]


def memory(key: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+)", status)[0]) << 10


def import_peer(loader: str) -> str:
    """Returns the versions."""
    # Megatron's are about the libraries for GPUs that it does not find.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if loader.startswith("megatron"):
        modules = ["gpt_dataset", "blended_megatron_dataset_builder", "helpers"]
        for module in modules:
            importlib.import_module(f"{MEGATRON}.{module}")
        packages = ["megatron-core", "torch", "numpy"]
    else:
        importlib.import_module("grain")
        importlib.import_module("absl.flags").FLAGS.mark_as_parsed()
        packages = ["grain", "numpy"]
    return ", ".join(f"{each} {importlib.metadata.version(each)}" for each in packages)


def main() -> None:
    loader, prefix = sys.argv[1], sys.argv[3]
    processes, samples, most = (int(sys.argv[i]) for i in (2, 4, 5))
    versions = import_peer(loader)
    imported = memory("VmRSS")
    checksum, times = 0, [time.perf_counter()]
    for fields in (
        megatron(loader, prefix, samples, processes)
        if loader.startswith("megatron")
        else grain_packing(loader, prefix, processes)
    ):
        times.append(time.perf_counter())
        if most:
            checksum += sum(int(field.sum()) for field in fields)
        if len(times) > most if most else times[-1] - times[1] > SECONDS:
            break
    waits = np.diff(times)
    result = {
        "rows": BATCH * len(waits),
        "seconds": times[-1] - times[0],
        "first_step": waits[0],
        "median_wait": np.median(waits),
        "p99_wait": np.percentile(waits, 99),
        "sum": checksum,
        "peak_bytes": memory("VmHWM") - imported,
        "versions": versions,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
