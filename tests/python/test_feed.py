"""MirroredStrategy, its feeds, and their tensors."""

import ctypes
import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mirrorfeed as mf
from helpers import PATIENCE, epoch_of, host_feed, rows_of


def test_each_replica_gets_its_share():
    x = np.arange(40, dtype=np.uint8).reshape(10, 4)
    data = (
        mf.from_tensor_slices({"x": x, "y": np.arange(10)})
        .global_shuffle(seed=7)
        .map(mf.fn.normalize(mean=4, std=2), field="x")
        .map(lambda row: {**row, "y": row["y"] + 1})
        .batch(7)
    )
    feed = mf.MirroredStrategy(replicas=4, devices="host").distribute(data)
    steps = list(feed)
    assert len(feed) == 2
    assert [[r.rows for r in step.replicas] for step in steps] == [
        [2, 2, 2, 1],
        [1, 1, 1, 0],
    ]
    assert [(s.epoch, s.index, s.global_rows) for s in steps] == [(0, 0, 7), (0, 1, 3)]
    ys = [y for step in steps for y in rows_of(step, "y")]
    assert sorted(ys) == list(range(1, 11)) != ys
    xs = [row for step in steps for row in rows_of(step, "x")]
    assert xs == ((x[np.array(ys) - 1] - 4.0) / 2).tolist()
    with pytest.raises(KeyError, match="'x', 'y'"):
        steps[0].replicas[0]["z"]
    with pytest.raises(IndexError):
        steps[0].replica(4)


def test_ragged_fields_strings_and_cores():
    lists = mf.range(4).map(
        lambda row: {"n": [7] * row["value"], "s": str(row["value"])}
    )
    replica = host_feed(lists.ragged_batch(4)).next().replicas[0]
    assert {name: np.asarray(tensor).tolist() for name, tensor in replica.items()} == {
        "n": [7] * 6,
        "n.offsets": [0, 0, 1, 3, 6],
        "s": ["0", "1", "2", "3"],
    }
    assert next(iter(lists.ragged_batch(4)))["n.offsets"].tolist() == [0, 0, 1, 3, 6]
    with pytest.raises(BufferError, match="strings"):
        np.from_dlpack(replica["s"])

    strategy = mf.MirroredStrategy(replicas=1, devices="host", cores_per_replica=2)
    data = mf.from_tensor_slices(np.eye(2)).batch(2)
    step = strategy.distribute(data, shardings="{devices=[1,2]0,1}").next()
    assert step.replica(0, core=1)["value"].numpy().tolist() == [[0], [1]]


def flags_of(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(
        capsule, b"dltensor_versioned"
    )
    assert ctypes.c_uint32.from_address(address).value == 1
    return ctypes.c_uint64.from_address(address + 24).value


def test_tensors_go_out_by_versioned_dlpack_with_no_copy():
    feed = host_feed(mf.range(8000).batch(4), steps_per_slot=1)
    for step in feed:
        tensor = step.replicas[0]["value"]
        assert flags_of(tensor.__dlpack__(max_version=(1, 0))) == 0
    assert np.shares_memory(np.from_dlpack(tensor), np.from_dlpack(tensor))
    assert not np.shares_memory(
        np.from_dlpack(tensor), np.from_dlpack(tensor, copy=True)
    )
    assert flags_of(tensor.__dlpack__(max_version=(1, 0), copy=True)) == 2
    assert '"dltensor"' in repr(tensor.__dlpack__())
    with pytest.raises(BufferError):
        tensor.__dlpack__(dl_device=(2, 0))


def test_steps_and_tensors_outlive_their_feed():
    with host_feed(mf.range(600).batch(2), 2, slots=2, steps_per_slot=1) as feed:
        steps = list(feed)
        arrays = [np.from_dlpack(step.replicas[1]["value"]) for step in feed]
    with pytest.raises(ValueError, match="closed"):
        feed.next()
    del feed
    assert [rows_of(step) for step in steps] == [[n, n + 1] for n in range(0, 600, 2)]
    assert np.concatenate(arrays).tolist() == list(range(1, 600, 2))


def test_a_loop_after_a_break_goes_on_and_is_never_empty():
    feed = host_feed(mf.range(8).batch(2))
    counts = [
        len(list(zip(range(most), feed, strict=False)))
        for most in (4, 4, 3, 4, 1, 3, 9)
    ]
    assert counts == [4, 4, 3, 1, 1, 3, 4]
    assert feed.epoch == 5
    unfinished = iter(feed)
    for _ in range(4):
        next(unfinished)
    for step in feed:
        unfinished = None  # Its end must not be taken for that of this loop.
        assert feed.state_dict()["step"] == step.index + 1
    assert (step.epoch, step.index) == (6, 3)


def test_len_is_the_count_where_it_is_known():
    assert len(host_feed(mf.range(10).batch(4), remainder="drop")) == 2
    unknown = mf.range(10).filter(mf.fn.less(5)).batch(4)
    assert len(host_feed(unknown, steps_per_epoch=7)) == 7
    with pytest.raises(TypeError, match="steps_per_epoch"):
        len(host_feed(unknown))
    assert len(list(host_feed(unknown))) == 2


def unseeded():
    return (
        mf.range(30)
        .shuffle(30)
        .map(lambda row, rng: row["value"] + rng.random())
        .batch(7)
    )


def test_a_state_resumes_at_every_step_on_any_replica_count():
    feed, states, steps = host_feed(unseeded(), 4), [], []
    for _ in range(2):
        for step in feed:
            steps.append(rows_of(step))
            states.append(json.loads(json.dumps(feed.state_dict())))
    resumed = host_feed(unseeded(), 3)
    for taken, state in enumerate(states, 1):
        resumed.load_state_dict(state)
        rest = []
        while resumed.epoch < 2:
            rest += epoch_of(resumed)
        assert rest == steps[taken:]


def test_a_state_that_is_refused_leaves_the_feed_where_it_was():
    feed = host_feed(mf.range(9).batch(3))
    feed.next()
    other = host_feed(mf.range(8).batch(3)).state_dict()
    cut = {"position": other["position"][:40]}
    for state, text in ((other, "another feed"), (cut, "cut"), ({}, "state_dict")):
        with pytest.raises(ValueError, match=text):
            feed.load_state_dict(state)
    assert epoch_of(feed) == [[3, 4, 5], [6, 7, 8]]


def test_reset_goes_to_any_epoch():
    feed = host_feed(unseeded())
    epochs = [epoch_of(feed) for _ in range(3)]
    feed.reset(1)
    assert epoch_of(feed) == epochs[1] != epochs[0]


def blocked_until(event):
    def generate():
        event.wait(PATIENCE)
        yield from range(4)

    return mf.from_generator(generate, spec={"value": int}).batch(4)


def test_a_timeout_names_the_stage_and_loses_nothing():
    go = threading.Event()
    feed = host_feed(blocked_until(go))
    for seconds in (0, 0.12):
        with pytest.raises(TimeoutError, match="no step came"):
            feed.next(timeout=seconds)
    go.set()
    assert epoch_of(feed) == [[0, 1, 2, 3]]


def test_another_thread_may_close_a_feed():
    go = threading.Event()
    feed = host_feed(blocked_until(go))
    threading.Timer(0.1, feed.close).start()
    with pytest.raises((RuntimeError, ValueError), match=r"cancelled|closed"):
        feed.next()
    go.set()


def test_threads_that_share_a_feed_get_each_step_once():
    feed = host_feed(mf.range(4000).batch(2))
    with ThreadPoolExecutor(4) as pool:
        steps = pool.map(lambda _: rows_of(feed.next()), range(2000))
    assert sorted(sum(steps, [])) == list(range(4000))


class QueueMailbox:
    def __init__(self, queues, worker):
        self.queues, self.own = queues, queues[worker]

    def send(self, worker, message):
        self.queues[worker].put(message)

    def receive(self):
        return None if self.own.empty() else self.own.get()


def on_workers(count, work):
    queues = [queue.SimpleQueue() for _ in range(count)]

    def run(index):
        mailbox = QueueMailbox(queues, index)
        options = {"workers": count, "worker_index": index, "mailbox": mailbox}
        strategy = mf.MirroredStrategy(devices="host", threads=1, **options)
        assert strategy.in_cluster
        return work(strategy)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_a_mailbox_has_workers_agree_on_seeds_and_on_stopping():
    def work(strategy):
        rows = sum(
            epoch_of(strategy.distribute(mf.range(50).global_shuffle().batch(8))), []
        )
        strategy.barrier()
        return rows, strategy.agree_to_stop(strategy.worker_index == 2)

    rows, stops = zip(*on_workers(3, work), strict=True)
    assert sorted(sum(rows, [])) == list(range(50))
    assert stops == (True, True, True)


def test_a_step_may_be_the_last_of_its_cluster():
    def work(strategy):
        step = strategy.distribute(mf.range(8).batch(4)).next()
        threading.Event().wait(0.6)  # Until its listener has called the mailbox.
        return step

    assert [rows_of(step) for step in on_workers(2, work)] == [[0, 1], [2, 3]]


def test_workers_that_differ_are_refused():
    def work(strategy):
        index = strategy.worker_index
        with pytest.raises(ValueError, match=r"Batch\(4\) on worker 0.*Batch\(5\)"):
            strategy.distribute(mf.range(50).batch(4 + index))
        own = mf.from_generator(range(100 * index, 100 * index + 3 + 9 * index)).batch(
            4
        )
        with pytest.raises(ValueError, match='auto_shard="OFF"'):
            strategy.distribute(own)
        return sum(epoch_of(strategy.distribute(own, auto_shard="OFF")), [])

    assert on_workers(2, work) == [[0, 1, 2], list(range(100, 112))]


def test_workers_must_have_the_same_items_but_may_augment_them():
    def work(strategy):
        index = strategy.worker_index
        own = [(n + index, 0) for n in range(20)]
        spec = {"a": int, "b": int}
        for data in (mf.from_indexed(own), mf.from_generator(lambda: own, spec=spec)):
            with pytest.raises(ValueError, match="different items"):
                strategy.distribute(data.batch(4))
        augmented = [{"x": n + index, "value": n} for n in range(8)]
        return [
            sum(epoch_of(strategy.distribute(make(augmented).batch(8))), [])
            for make in (mf.from_indexed, mf.from_generator)
        ]

    assert on_workers(2, work) == [[[0, 1, 2, 3]] * 2, [[4, 5, 6, 7]] * 2]


def test_a_mailboxs_exception_is_raised():
    class Broken(QueueMailbox):
        def receive(self):
            raise ConnectionResetError("gone")

    with pytest.raises(ConnectionResetError, match="gone"):
        mf.MirroredStrategy(devices="host", workers=2, mailbox=Broken([None], 0))
    with pytest.raises(TimeoutError, match="not all of the 2 workers"):
        silent = QueueMailbox([queue.SimpleQueue()], 0)
        mf.MirroredStrategy(devices="host", workers=2, mailbox=silent, time_limit=0.05)
