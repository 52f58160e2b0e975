"""Packed rows of tokens, for test_packed.py and its ranks."""

import numpy as np
import torch

import mirrorfeed as mf

LENGTH, VOCABULARY = 16, 50
COUNTS = {"cu_seqlens": "segments", "loss_tokens": "targets"}


def packed_rows(count):
    rng = np.random.default_rng(0)
    shape = count, LENGTH
    is_used = np.arange(LENGTH) < rng.integers(8, 24, (count, 1))
    segments = (1 + np.cumsum(rng.random(shape) < 0.2, axis=1)) * is_used
    return mf.from_tensor_slices(
        {
            "id": np.arange(count),
            "tokens": rng.integers(VOCABULARY, size=shape, dtype=np.int32),
            "segments": segments.astype(np.int32),
            "loss_mask": rng.random(shape) < 0.8,
        }
    )


def summed_loss(model, batch):
    logits, targets = model(batch["inputs"]).flatten(0, 1), batch["targets"].flatten()
    return torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
