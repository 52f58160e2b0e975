"""What each of 4 ranks does in test_packed.py. Any that is wrong fails."""

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

import mirrorfeed as mf
from packed_rows import COUNTS, LENGTH, VOCABULARY, packed_rows, summed_loss


def data(seed=1):
    rows = packed_rows(41).global_shuffle(seed=seed)
    return rows.map(mf.fn.next_token_targets()).batch(8)


def whole_batches():
    return list(mf.torch.DataLoader(data(), distributed=False, **COUNTS))


def gathered(value, group=None):
    values = [None] * dist.get_world_size(group)
    dist.all_gather_object(values, value, group)
    return values


def gradients_over_data_and_context_ranks_are_those_of_one_process():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "cp"))
    torch.manual_seed(0)
    alone, own = (torch.nn.Embedding(VOCABULARY, VOCABULARY) for _ in range(2))
    own.load_state_dict(alone.state_dict())
    replicated = torch.nn.parallel.DistributedDataParallel(own)
    loader = mf.torch.DataLoader(data(), mesh=mesh, **COUNTS)
    assert loader.ranks.context == (mesh.get_local_rank("cp"), 2)
    assert loader.plan.is_in_lockstep
    if loader.rank == 1:
        next(iter(loader))
    for batch, whole in zip(loader, whole_batches(), strict=True):
        alone.zero_grad()
        own.zero_grad()
        (summed_loss(alone, whole) / (whole["targets"] != -100).sum()).backward()
        total = summed_loss(replicated, batch)
        (total * loader.world_size / batch.global_loss_tokens).backward()
        torch.testing.assert_close(own.weight.grad, alone.weight.grad)

        rows = whole["inputs"].tensor_split(2)[mesh.get_local_rank("dp")]
        rank, chunks = mesh.get_local_rank("cp"), rows.tensor_split(4, dim=1)
        assert batch["inputs"].equal(torch.cat([chunks[rank], chunks[3 - rank]], 1))
        assert batch["cu_seqlens"][-1] == batch.rows * LENGTH


def tensor_ranks_agree_on_a_drawn_seed():
    grid = torch.tensor([[3, 0], [1, 2]])
    mesh = DeviceMesh("cpu", grid, mesh_dim_names=("tp", "dp_shard"))
    seen = []
    for batch in mf.torch.DataLoader(data(seed=None), mesh=mesh, **COUNTS):
        ids = gathered(batch["id"].tolist())
        assert (ids[3], ids[0]) == (ids[1], ids[2])
        assert 2 * batch.global_loss_tokens == sum(gathered(batch.loss_tokens))
        assert batch.global_rows == len(ids[3] + ids[0])
        seen += ids[3] + ids[0]
    assert sorted(seen) == list(range(41))


def a_part_of_a_mesh_shares_the_data_alone():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("stage", "dp"))
    with pytest.raises(ValueError, match="'stage'"):
        mf.torch.DataLoader(data(), mesh=mesh)
    loader = mf.torch.DataLoader(data(), mesh=mesh["dp"], **COUNTS)
    assert loader.world_size == 2
    counts = [batch.global_loss_tokens for batch in loader]
    assert counts == [batch.loss_tokens for batch in whole_batches()]


def a_state_restores_with_other_sizes():
    loader = mf.torch.DataLoader(data(), tensor_parallel=4, **COUNTS)
    batches = iter(loader)
    next(batches), next(batches)
    restored = mf.torch.DataLoader(data(), pipeline_parallel=2, **COUNTS)
    restored.load_state_dict(loader.state_dict())
    assert restored.ranks.pipeline == (dist.get_rank() // 2, 2)
    for batch, whole in zip(restored, batches, strict=True):
        assert batch["id"].equal(whole["id"].tensor_split(2)[dist.get_rank() % 2])
        assert batch.global_loss_tokens == whole.global_loss_tokens


dist.init_process_group("gloo")
gradients_over_data_and_context_ranks_are_those_of_one_process()
tensor_ranks_agree_on_a_drawn_seed()
a_part_of_a_mesh_shares_the_data_alone()
a_state_restores_with_other_sizes()
dist.barrier()
dist.destroy_process_group()
print("done")
