"""What each rank does in test_distributed.py. Any that is wrong fails."""

import itertools
import os
import sys
import threading
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

import mirrorfeed as mf

FOLDER = Path(sys.argv[2])


def gathered(value, group=None):
    values = [None] * dist.get_world_size(group)
    dist.all_gather_object(values, value, group)
    return values


def global_batches(loader, group=None):
    return [sum(gathered(batch["value"].tolist(), group), []) for batch in loader]


def uneven_files():
    return (
        mf.text_lines(FOLDER / "*.txt")
        .map(mf.fn.parse_number("int64"))
        .rename({"line": "value"})
    )


def gradient(model, values, rows, scale):
    x = values[:, None] / torch.arange(1.0, 4.0)
    model.zero_grad()
    (model(x).tanh().square().sum() * scale / rows).backward()
    return torch.cat([p.grad.flatten() for p in model.parameters()])


def gradients_over_uneven_files_are_those_of_one_process():
    torch.manual_seed(0)
    alone, own = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    own.load_state_dict(alone.state_dict())
    replicated = torch.nn.parallel.DistributedDataParallel(own)
    loader = mf.torch.DataLoader(uneven_files().shuffle(9).batch(6))
    assert loader.plan.policy == "FILE"
    for _ in range(2):
        seen, shares = [], []
        for batch in loader:
            whole = torch.cat(gathered(batch["value"]))
            assert batch.global_rows == len(whole)
            torch.testing.assert_close(
                gradient(
                    replicated,
                    batch["value"] / 50,
                    batch.global_rows,
                    loader.world_size,
                ),
                gradient(alone, whole / 50, len(whole), 1),
            )
            seen += whole.tolist()
            shares += gathered(batch.rows)
        assert sorted(seen) == list(range(44))
        assert 0 in shares


def ranks_with_files_of_their_own_resume():
    def loader():
        return mf.torch.DataLoader(uneven_files().shuffle(9).batch(6))

    first, second = loader(), loader()
    batches = iter(first)
    next(batches), next(batches)
    assert len({state["position"] for state in gathered(first.state_dict())}) == 1
    dcp.save({"loader": first}, checkpoint_id=FOLDER / "checkpoint")
    dcp.load({"loader": second}, checkpoint_id=FOLDER / "checkpoint")
    assert global_batches(second) == global_batches(batches) != []


def seeds_are_agreed_and_a_lone_peek_changes_nothing():
    loader = mf.torch.DataLoader(mf.range(100).global_shuffle().batch(7))
    epochs = []
    for peeks in (1, 2, 1):
        for _ in range(peeks if loader.rank == 0 else 0):
            next(iter(loader))
        epochs.append(sum(global_batches(loader), []))
        assert sorted(epochs[-1]) == list(range(100))
    assert epochs[0] != epochs[1]


def ranks_may_break_together_but_not_alone():
    loader = mf.torch.DataLoader(mf.range(100).global_shuffle().batch(7))
    list(itertools.islice(loader, 3))
    assert sorted(sum(global_batches(loader), [])) == list(range(100))
    if loader.rank == 0:
        list(itertools.islice(loader, 3))
        with pytest.raises(RuntimeError, match="left epoch 2 early"):
            iter(loader)
    else:  # In place of the time limit.
        loader._strategy.barrier()


def differences_are_refused():
    with pytest.raises(ValueError, match="the workers differ"):
        mf.torch.DataLoader(
            mf.from_tensor_slices(torch.arange(9) + dist.get_rank()).batch(3)
        )


def a_group_or_one_rank_may_have_its_own_loader():
    group = dist.new_group([0, 2])
    data = mf.range(8).global_shuffle().batch(8)
    if dist.get_rank() == 1:
        (batch,) = mf.torch.DataLoader(data, distributed=False)
        assert batch.rows == 8
    else:
        loader = mf.torch.DataLoader(data, process_group=group)
        assert sorted(global_batches(loader, group)[0]) == list(range(8))


def a_failure_reaches_the_other_ranks():
    def check(value):
        assert value != 43, "a bad row"
        return value

    with pytest.raises((AssertionError, RuntimeError), match="a bad row"):
        data = uneven_files().map(check, "value", output={"value": int})
        list(mf.torch.DataLoader(data.batch(6)))


def nodes_may_have_counted_other_restarts():
    os.environ["TORCHELASTIC_RESTART_COUNT"] = str(dist.get_rank())
    loader = mf.torch.DataLoader(mf.range(8).global_shuffle().batch(8))
    assert sorted(global_batches(loader)[0]) == list(range(8))


def a_rank_may_have_made_more_loaders():
    """As those have that were in the job before a node joined."""
    data = mf.range(8).global_shuffle().batch(8)
    for alone in (0, 1):
        if dist.get_rank() == alone:
            with pytest.raises(TimeoutError):
                mf.torch.DataLoader(data, time_limit=0.1)
        dist.barrier()
        assert sorted(global_batches(mf.torch.DataLoader(data))[0]) == list(range(8))


def agree():
    nodes_may_have_counted_other_restarts()
    a_rank_may_have_made_more_loaders()
    gradients_over_uneven_files_are_those_of_one_process()
    ranks_with_files_of_their_own_resume()
    seeds_are_agreed_and_a_lone_peek_changes_nothing()
    ranks_may_break_together_but_not_alone()
    differences_are_refused()
    a_group_or_one_rank_may_have_its_own_loader()
    a_failure_reaches_the_other_ranks()


def delete_gloo_addresses():
    """Gloo leaves its addresses in the store, and the next attempt might dial them."""
    dist.barrier()
    if dist.get_rank() == 0:
        store = dist.group.WORLD.get_group_store()
        keys = [key for key in store.list_keys() if "mirrorfeed" not in key]
        assert keys and all(store.delete_key(key) for key in keys), keys
    dist.barrier()


def die_while_one_rank_makes_a_loader():
    """The next attempt then finds a token in the store that nobody waits on."""
    if dist.get_rank() == 1:
        threading.Timer(1, os._exit, [1]).start()
        mf.torch.DataLoader(mf.range(8).batch(2))
    threading.Event().wait()


def restart():
    """The first attempt dies in mid-epoch, and leaves its messages in the store."""
    delete_gloo_addresses()
    seen = []
    for batch in mf.torch.DataLoader(uneven_files().shuffle(9).batch(6)):
        if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0" and batch.step == 2:
            die_while_one_rank_makes_a_loader()
        seen += batch["value"].tolist()
    assert sorted(sum(gathered(seen), [])) == list(range(44))


dist.init_process_group("gloo")
{"agree": agree, "restart": restart}[sys.argv[1]]()
# One that is still prefetching must not disturb the end.
left_open = mf.torch.DataLoader(uneven_files().batch(6))
next(iter(left_open))
dist.barrier()
dist.destroy_process_group()
print("done")
