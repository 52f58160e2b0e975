"""What a trainer needs of packed batches, and replicas that span ranks."""

import types
from pathlib import Path

import pytest
import torch

import mirrorfeed as mf
from helpers import host_feed, run, torchrun
from mirrorfeed._torch_mesh import layout_of
from packed_rows import COUNTS, LENGTH, packed_rows


def batches(rows, size):
    return packed_rows(rows).map(mf.fn.next_token_targets()).batch(size)


def check_counts(batch):
    runs = [row.unique_consecutive(return_counts=True)[1] for row in batch["segments"]]
    lengths = torch.cat(runs)
    assert batch["cu_seqlens"].dtype == torch.int32
    assert batch["cu_seqlens"].tolist() == [0, *lengths.cumsum(0).tolist()]
    assert batch.max_seqlen == lengths.max()
    assert batch.loss_tokens == (batch["targets"] != -100).sum()


@pytest.mark.parametrize("remainder", ["keep", "pad"])
def test_batches_and_micro_batches_have_their_counts(remainder):
    for batch in mf.torch.DataLoader(batches(20, 8), remainder=remainder, **COUNTS):
        check_counts(batch)
        assert batch.global_loss_tokens == batch.loss_tokens
        parts = list(batch.micro_batches(3))
        assert torch.cat([part["inputs"] for part in parts]).equal(batch["inputs"])
        assert sum(part.rows for part in parts) == batch.rows
        for part in parts:
            check_counts(part)
            assert part.global_loss_tokens == batch.loss_tokens


def test_replicas_have_their_counts():
    for step in host_feed(batches(9, 4), replicas=3, **COUNTS):
        assert step.global_loss_tokens == sum(r.loss_tokens for r in step.replicas)
        for replica in step.replicas:
            ends = replica["cu_seqlens"].numpy()
            assert ends[-1] == replica.rows * LENGTH
            assert replica.max_seqlen == max(ends[1:] - ends[:-1], default=0)


def test_counts_that_are_not_known_are_refused():
    batch = next(iter(mf.torch.DataLoader(batches(4, 4))))
    for name in ("loss_tokens", "global_loss_tokens", "max_seqlen"):
        with pytest.raises(RuntimeError, match="give it"):
            getattr(batch, name)
    assert [part.rows for part in batch.micro_batches(3)] == [3, 1]

    strategy = mf.MirroredStrategy(workers=2, devices="host")
    with pytest.warns(mf.PipelineWarning, match="only their own loss tokens"):
        feed = strategy.distribute(batches(4, 4), auto_shard="OFF", **COUNTS)
    with pytest.raises(RuntimeError, match="no cluster"):
        _ = feed.next().global_loss_tokens

    ragged = mf.range(4).map(mf.fn.arange()).ragged_batch(4)
    with pytest.raises(ValueError, match="first axis"):
        next(iter(mf.torch.DataLoader(ragged))).micro_batches(2)


def test_a_strategy_tells_its_ranks():
    sizes = {"tensor_parallel": 2, "context_parallel": 2}
    strategy = mf.MirroredStrategy(workers=12, worker_index=9, devices="host", **sizes)
    assert strategy.ranks == ((2, 3), (1, 2), (0, 2), (0, 1))


def test_the_data_dimensions_of_a_mesh_need_not_be_neighbours():
    mesh = types.SimpleNamespace(
        mesh=torch.arange(8).view(2, 2, 2),
        mesh_dim_names=("dp_replicate", "context_parallel", "dp_shard"),
    )
    ranks, settings = layout_of(mesh)
    assert ranks == [0, 2, 1, 3, 4, 6, 5, 7]
    assert (settings["context_parallel"], settings["rank_order"]) == (2, "cp-dp")
    mesh.mesh_dim_names = "dp_replicate", "dp_shard_cp", "tp"
    with pytest.raises(ValueError, match="dp_shard_cp"):
        layout_of(mesh)


def test_parallel_ranks_under_torchrun():
    job = torchrun(4, Path(__file__).with_name("parallel_ranks.py"))
    assert run(*job).count("done") == 4
