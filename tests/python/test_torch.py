"""mirrorfeed.torch.DataLoader in one process."""

import io
import itertools
import pickle
import threading

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
import torch.utils._pytree as pytree

import mirrorfeed as mf
from helpers import ROOT, run
from mirrorfeed.torch import DataLoader


def epoch(loader, most=None):
    return [batch["value"].tolist() for batch in itertools.islice(loader, most)]


def shuffled(seed=7):
    return DataLoader(mf.range(20).global_shuffle(seed=seed).batch(5))


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint16",
        "uint32",
        "uint64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
        "complex128",
    ],
)
def test_every_dtype_arrives(dtype):
    x = torch.arange(12).view(6, 2).to(getattr(torch, dtype))
    data = mf.from_tensor_slices({"x": x}).map(lambda row: row)
    batches = [batch["x"] for batch in DataLoader(data.batch(4))]
    assert {batch.dtype for batch in batches} == {x.dtype}
    assert [row for batch in batches for row in batch.tolist()] == x.tolist()


def test_a_batch_is_a_dict_that_knows_its_step():
    data = mf.from_tensor_slices({"n": [1, 2, 3], "s": ["a", "b", "c"]}).batch(2)
    _, last = DataLoader(data)
    for batch in (last, pickle.loads(pickle.dumps(last))):
        assert dict(batch) == {"n": torch.tensor([3]), "s": ["c"]}
        assert (batch.epoch, batch.step, batch.rows, batch.global_rows) == (0, 1, 1, 1)


def test_tuples_can_be_unpacked():
    pairs = torch.utils.data.TensorDataset(torch.eye(3), torch.arange(3))
    for data in (mf.from_indexed(pairs), mf.from_tensor_slices(pairs.tensors)):
        ((x, y),) = DataLoader(data.batch(3))
        assert x.equal(torch.eye(3)) and y.tolist() == [0, 1, 2]


def test_a_generator_may_give_tensors_with_gradients():
    weight = torch.ones(2, requires_grad=True)
    data = mf.from_generator(lambda: (weight * n for n in range(2)))
    assert epoch(DataLoader(data.batch(2))) == [[[0, 0], [1, 1]]]


def test_pytorchs_global_generator_gets_a_warning():
    with pytest.warns(mf.PipelineWarning, match="generator of torch"):
        mf.range(3).map(lambda row: torch.rand(()))


def test_a_list_of_the_loader_keeps_its_values():
    loader = DataLoader(mf.range(3000).batch(3), steps_per_slot=1)
    batches = list(loader) + list(loader)
    assert torch.cat([b["value"] for b in batches]).tolist() == [*range(3000)] * 2


def test_keeping_the_labels_does_not_keep_the_images():
    images = np.broadcast_to(np.uint8(1), (400, 1 << 20))
    data = mf.from_tensor_slices({"image": images, "label": range(400)}).batch(1)
    labels = [batch["label"] for batch in DataLoader(data, memory_budget="32MiB")]
    assert torch.cat(labels).tolist() == list(range(400))


@pytest.mark.parametrize(
    "stages", [lambda d: d, lambda d: d.cache(), lambda d: d.batch(4).cache().unbatch()]
)
@pytest.mark.parametrize("path", ["auto", "staged"])
def test_writing_a_batch_changes_nothing_else(stages, path):
    source = np.arange(8)
    loader = DataLoader(
        stages(mf.from_tensor_slices(source)).repeat(3).batch(8), path=path
    )
    for _ in range(3):
        for batch in loader:
            assert batch["value"].tolist() == list(range(8))
            batch["value"] -= 1
    assert source.tolist() == list(range(8))


def test_autograd_keeps_its_inputs():
    weight = torch.ones((), requires_grad=True)
    loader = DataLoader(
        mf.from_tensor_slices(torch.arange(200.0)).batch(1), steps_per_slot=1
    )
    sum((weight * batch["value"]).sum() for batch in loader).backward()
    assert weight.grad == sum(range(200))


def test_a_loop_after_a_break_is_a_whole_new_epoch():
    epochs = [epoch(loader) for loader in [shuffled()] for _ in range(5)]
    loader = shuffled()
    assert len(loader) == 4
    assert epoch(loader, 2) == epochs[0][:2]
    assert epoch(loader, 4) == epochs[1]
    assert epoch(loader, 1) == epochs[2][:1]
    assert epoch(loader) == epochs[3]
    assert epoch(loader) == epochs[4]


@pytest.mark.parametrize("source", [mf.range(20), mf.from_generator(range(20))])
def test_a_peek_is_taken_back_once(source):
    def shuffled():
        return DataLoader(source.shuffle(20, seed=7).batch(5))

    epochs = [epoch(loader) for loader in [shuffled()] for _ in range(2)]
    loader = shuffled()
    next(iter(loader))["value"].zero_()
    assert epoch(loader, 2) == epochs[0][:2]
    loader.set_epoch(0)
    assert epoch(loader) == epochs[0]
    next(iter(loader))
    loader.set_epoch(1)
    assert epoch(loader) == epochs[1]
    peeks = [tuple(next(iter(loader))["value"].tolist()) for _ in range(6)]
    assert len(set(peeks)) == 5


def test_a_peek_after_a_restore_keeps_the_rest_of_the_epoch():
    expected, loader = epoch(shuffled()), shuffled()
    assert epoch(loader, 2) == expected[:2]
    loader.load_state_dict(loader.state_dict())
    next(iter(loader))
    assert epoch(loader) == expected[2:]


def test_a_peek_loses_nothing_of_a_queue():
    items = iter(range(40))
    loader = DataLoader(mf.from_generator(lambda: items).batch(4))
    next(iter(loader))
    assert sum(epoch(loader), []) == list(range(40))


def test_a_loop_that_is_left_at_its_only_step_has_ended_its_epoch():
    loader = DataLoader(mf.range(3).batch(3))
    assert [next(iter(loader)).epoch for _ in range(3)] == [0, 1, 2]


def test_a_loop_goes_on_after_a_timeout():
    go = threading.Event()

    def generate():
        yield 0
        go.wait()
        yield from (1, 2)

    data = mf.from_generator(generate, spec={"value": int}).batch(1)
    batches, seen = iter(DataLoader(data, timeout=0.05)), []
    while len(seen) < 3:
        try:
            seen += next(batches)["value"].tolist()
        except TimeoutError:
            if seen:
                go.set()
    assert seen == [0, 1, 2]


def test_a_generator_restarts_after_a_break():
    loader = DataLoader(mf.from_generator(lambda: itertools.count()).batch(2))
    assert epoch(loader, 1) == [[0, 1]]
    assert epoch(loader, 2) == epoch(loader, 2) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("stage", [lambda d: d, lambda d: d.filter(mf.fn.less(9))])
def test_endless_data_goes_on_after_a_break(stage):
    loader = DataLoader(stage(mf.range(5).repeat()).batch(2))
    assert epoch(loader, 2) + epoch(loader, 1) == [[0, 1], [2, 3], [4, 0]]
    loader.set_epoch(3)
    assert epoch(loader, 1) == [[1, 2]]


def test_an_old_loop_does_not_steal_from_a_new_one():
    loader = shuffled()
    old = iter(loader)
    next(old)
    new = iter(loader)
    with pytest.raises(RuntimeError, match="another loop"):
        next(old)
    assert len(list(new)) == 4


def test_set_epoch_chooses_the_order_and_keeps_a_loaded_place():
    loader = shuffled()
    epochs = [epoch(loader) for _ in range(3)]
    loader.set_epoch(1)
    assert epoch(loader, 3) == epochs[1][:3]
    resumed = shuffled()
    resumed.load_state_dict(loader.state_dict())
    for number, expected in ((1, epochs[1][3:]), (2, epochs[2]), (2, epochs[2])):
        resumed.set_epoch(number)
        assert epoch(resumed) == expected


def test_a_state_of_an_epochs_last_step_is_the_start_of_the_next():
    loader, resumed = shuffled(), shuffled()
    state = [loader.state_dict() for _ in loader][-1]
    second = epoch(loader)
    resumed.load_state_dict(state)
    assert (resumed.epoch, epoch(resumed)) == (1, second)
    # Unless the trainer counts the epochs itself, and asks for the rest of that one.
    resumed.load_state_dict(state)
    for number, expected in ((0, []), (1, second)):
        resumed.set_epoch(number)
        assert epoch(resumed) == expected


def test_a_state_survives_torch_save_with_weights_only():
    loader, resumed, file = shuffled(None), shuffled(None), io.BytesIO()
    batches = iter(loader)
    next(batches)
    torch.save({"loader": loader.state_dict()}, file)
    file.seek(0)
    resumed.load_state_dict(torch.load(file, weights_only=True)["loader"])
    assert epoch(resumed) == epoch(batches)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_state_survives_torch_distributed_checkpoint(tmp_path):
    loader, resumed = shuffled(None), shuffled(None)
    batches = iter(loader)
    next(batches)
    dcp.save({"loader": loader}, checkpoint_id=tmp_path)
    dcp.load({"loader": resumed}, checkpoint_id=tmp_path)
    assert epoch(resumed) == epoch(batches)


def test_a_file_brings_its_settings(tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text(
        "{pipeline: [range: 5, batch: 2], strategy: {replicas: 4, remainder: drop}}"
    )
    assert epoch(DataLoader(mf.load(file))) == [[0, 1], [2, 3]]
    assert epoch(DataLoader(mf.load(file), remainder="pad"))[-1] == [4, 0]


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": 1, "WORLD_SIZE": 3},
        {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 3},
        {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 3, "SLURM_STEP_ID": 0},
    ],
)
def test_a_launcher_tells_the_rank(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    data = mf.range(6).map(lambda row: row).batch(6)
    loader = DataLoader(data)
    assert (loader.rank, loader.world_size, epoch(loader)) == (1, 3, [[2, 3]])
    assert epoch(DataLoader(data, distributed=False)) == [[*range(6)]]
    with pytest.raises(ValueError, match=r"give that a seed.*torch\.distributed"):
        shuffled(None)


@pytest.mark.parametrize(
    ("local_rank", "current", "given", "expected"),
    [
        (None, 0, None, 0),
        (2, 0, None, 2),
        (6, 0, "cuda", 2),
        (2, 3, None, 3),
        (2, 3, 1, 1),
    ],
)
def test_it_asks_for_this_ranks_gpu(monkeypatch, local_rank, current, given, expected):
    answers = {"is_available": True, "is_initialized": True, "device_count": 4}
    for name, answer in (answers | {"current_device": current}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    if local_rank is not None:
        monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    device = mf.torch._choose_device(given, ["auto"])
    assert device == torch.device("cuda", expected)


def test_pytorchs_own_arguments_say_where_they_go():
    with pytest.raises(TypeError, match=r"batch\(size\)"):
        DataLoader(mf.range(3), batch_size=2)
    with pytest.raises(TypeError, match="from_indexed"):
        DataLoader(torch.utils.data.TensorDataset(torch.eye(3)))
    with pytest.raises(ValueError, match="batch"):
        DataLoader(mf.range(3))
    with pytest.warns(mf.PipelineWarning, match="no batch stage"):
        loader = DataLoader(mf.from_tensor_slices(torch.eye(3)))
    with pytest.raises(AttributeError, match="global_rows"):
        len(loader.dataset)


def test_the_kits_check_runs_on_the_host():
    assert "PyTorch" in run(ROOT / "tests/kit/python_package.py", "torch")


@pytest.mark.parametrize("names", [["x", "y"], None])
def test_a_batch_is_a_pytree_that_keeps_its_counts(names):
    data = mf.from_indexed([(1.0, 2.0)] * 7, names=names).batch(4)
    first, last = DataLoader(data)
    half = pytree.tree_map_only(torch.Tensor, torch.Tensor.half, last)
    assert type(half) is type(last)
    assert [each.dtype for each in pytree.tree_leaves(half)] == [torch.half] * 2
    assert (half.step, half.rows, half.global_rows) == (1, 3, 3)
    assert pytree.tree_structure(first) == pytree.tree_structure(last)
    paths = [pytree.keystr(path) for path, _ in pytree.tree_leaves_with_path(last)]
    assert paths == (["['x']", "['y']"] if names else ["[0]", "[1]"])
    spec = pytree.tree_structure(last)
    assert pytree.treespec_loads(pytree.treespec_dumps(spec)) == spec


def test_a_function_of_a_batchs_tree_is_not_compiled_for_each_step():
    graphs = []

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def doubled(batch):
        return pytree.tree_map(lambda values: values * 2, batch)["value"]

    loader = DataLoader(mf.range(12).batch(2))
    assert sum((doubled(b).tolist() for b in loader), []) == list(range(0, 24, 2))
    assert len(graphs) <= 2  # The second takes the counts as variables.
