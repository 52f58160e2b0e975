"""Python's datasets and generators."""

import collections
import gc
import queue
import sqlite3
import sysconfig
import threading

import numpy as np
import pytest
from PIL import Image

import mirrorfeed as mf
from helpers import (
    Counter,
    epoch_of,
    host_feed,
    rows_of,
    run,
    script,
    values_of,
    wait_until,
)


def test_from_indexed_takes_dicts_tuples_and_images():
    pairs = list(zip(np.eye(3), range(3), strict=True))
    swapped = mf.from_indexed(pairs).map(lambda row: row[::-1])
    assert [(y, x.argmax()) for y, x in swapped] == [(0, 0), (1, 1), (2, 2)]
    assert values_of(mf.from_indexed(pairs, names=["x", "y"]), "y") == [0, 1, 2]
    Point = collections.namedtuple("Point", "x y")
    assert list(mf.from_indexed([Point(1, "a")])) == [{"x": 1, "y": "a"}]
    pictures = [{"image": Image.new("RGB", (n, 5), "red")} for n in range(8, 30)]
    resized = mf.from_indexed(pictures).map(mf.fn.resize([4, 4])).batch(22)
    assert next(iter(resized))["image"].sum((0, 1, 2)).tolist() == [255 * 22 * 16, 0, 0]


def test_a_worker_reads_only_its_own_items():
    read = set()

    class Rows:
        def __len__(self):
            return 1000

        def __getitem__(self, index):
            read.add(index)
            return index

    data = mf.from_indexed(Rows(), spec={"value": int}).batch(100)
    strategy = mf.MirroredStrategy(devices="host", workers=4, worker_index=1)
    with strategy.distribute(data) as feed:
        own = sum(epoch_of(feed), [])
    assert len(own) == 250
    assert read == set(own)


def test_a_generator_starts_anew_in_each_epoch():
    buffer = np.zeros(2)

    def generate():
        for n in range(20):
            buffer[:] = n
            yield buffer

    feed = host_feed(mf.from_generator(generate).batch(20))
    assert epoch_of(feed) == epoch_of(feed) == [[[n, n] for n in range(20)]]
    assert values_of(mf.from_generator(range(3))) == [0, 1, 2]
    with pytest.raises(TypeError, match=r"not `function\(\)`"):
        mf.from_generator(generate())


def test_learning_specs_loses_no_item_of_a_queue():
    items = queue.Queue()
    for item in [*range(30), None]:
        items.put(item)
    data = mf.from_generator(lambda: iter(items.get, None))
    data = data.map(lambda row: row).batch(10).map(lambda batch: batch)
    assert sum(epoch_of(host_feed(data)), []) == list(range(30))


@pytest.mark.parametrize("spec", [None, {"value": int}])
def test_a_generators_context_reaches_no_other_code(spec):
    torch = pytest.importorskip("torch")

    def generate():
        with torch.no_grad(), np.errstate(divide="raise"):
            for _ in range(99):
                yield int(torch.is_grad_enabled())

    def is_enabled(_):
        return int(torch.is_grad_enabled())

    data = mf.from_generator(generate, spec=spec)
    assert torch.is_grad_enabled() and np.geterr()["divide"] == "warn"
    assert values_of(data) == values_of(data) == [0] * 99
    mapped = data.map(is_enabled, pure=False, output={"value": int})
    assert values_of(mapped) == [1] * 99


def test_an_iterable_may_keep_a_connection():
    class Rows:
        connection = None

        def __iter__(self):
            self.connection = self.connection or sqlite3.connect(":memory:")
            for n in range(20):
                yield self.connection.execute("select ?", [n]).fetchone()[0]

    data = mf.from_generator(Rows()).map(lambda row: row)
    assert values_of(data) == values_of(data) == list(range(20))


@pytest.mark.parametrize("is_in_cycle", [False, True])
@pytest.mark.parametrize("steps", [0, 1])
def test_a_generator_is_closed_on_its_own_thread_which_then_ends(steps, is_in_cycle):
    threads = []

    class Owner:
        def generate(self):
            threads.append(threading.current_thread())
            try:
                yield from range(10**9)
            finally:
                threads.append(threading.current_thread())

    owner = Owner()
    feed = host_feed(mf.from_generator(owner.generate).batch(2))
    if steps:
        feed.next()
    owner.feed = feed if is_in_cycle else None
    # Of a cycle that has survived a collection, the pass is finalised first.
    gc.collect()
    del owner, feed
    wait_until(lambda: (is_in_cycle and gc.collect(), len(threads))[1] == 2)
    assert threads[0] is not threading.current_thread()
    # The free-threaded collector has no such order, and may close the generator itself.
    if not (is_in_cycle and sysconfig.get_config_var("Py_GIL_DISABLED")):
        assert threads[1] is threads[0]
    wait_until(lambda: (gc.collect(), not threads[0].is_alive())[1])


def test_closing_a_feed_closes_a_generator_that_refers_to_it_on_its_own_thread():
    threads = []

    def generate():
        threads.append(threading.current_thread())
        try:
            yield from range(10**9)
        finally:
            threads.append(threading.current_thread())

    generate.feed = host_feed(mf.from_generator(generate).batch(2))
    generate.feed.next()
    generate.feed.close()
    wait_until(lambda: len(threads) == 2)
    assert threads[0] is threads[1] is not threading.current_thread()


def test_a_generator_is_closed_on_its_own_thread_at_exit():
    code = """
        import threading
        def generate():
            first = threading.get_ident()
            try: yield from range(99)
            finally: print(first == threading.get_ident() != main)
        main = threading.get_ident()
        data = mf.from_generator(generate)"""
    assert run(*script(code)) == "True\n"


class Resumable:
    def __init__(self):
        self.next = 0

    def __iter__(self):
        while self.next < 9:
            self.next += 1
            yield self.next - 1
        self.next = 0

    def state_dict(self):
        return {"next": self.next}

    def load_state_dict(self, state):
        self.next = state["next"]


@pytest.mark.parametrize("make", [Resumable, lambda: Resumable])
def test_a_generator_with_hooks_is_saved(make):
    def feed():
        return host_feed(mf.from_generator(make()).map(lambda row: row).batch(2))

    first, second = feed(), feed()
    assert rows_of(first.next()) == [0, 1]
    second.load_state_dict(first.state_dict())
    assert epoch_of(second) == [[2, 3], [4, 5], [6, 7], [8]]
    assert len(epoch_of(second)) == 5


class Shifting(Resumable):
    """Each pass has other values."""

    passes = 0

    def __iter__(self):
        yield from (100 * self.passes + n for n in super().__iter__())
        self.passes += 1

    def state_dict(self):
        return {"next": self.next, "passes": self.passes}

    def load_state_dict(self, state):
        vars(self).update(state)


def test_an_iterables_state_is_saved_at_every_place():
    def feed():
        data = mf.from_generator(Shifting())
        next(iter(data))
        return host_feed(data.map(lambda row: row).batch(3))

    first, steps = feed(), []
    states = [(0, first.state_dict())]
    for _ in range(2):
        for step in first:
            steps.append(rows_of(step))
            states.append((len(steps), first.state_dict()))
        states.append((len(steps), first.state_dict()))
    steps += epoch_of(first)
    assert sum(steps, []) == [100 * p + n for p in range(3) for n in range(9)]
    for taken, state in states:
        for resumed in (feed(), first):
            resumed.load_state_dict(state)
            rest = []
            while resumed.epoch < 3:
                rest += epoch_of(resumed)
            assert rest == steps[taken:]
            resumed.next()


def test_learning_a_spec_leaves_no_trace_in_inner_pipelines():
    source, counter = Resumable(), Counter()
    rows = mf.range(1).flat_map(lambda _: mf.from_generator(source))
    assert values_of(rows.map(lambda row: row)) == list(range(9))
    counts = mf.range(2).flat_map(lambda _: mf.range(5).map(counter, pure=False))
    assert values_of(counts.map(lambda row: row)) == list(range(1, 11))


@pytest.mark.parametrize("bad", [3, 12])
def test_an_iterator_goes_on_after_an_ignored_error(bad):
    data = mf.from_generator(lambda: map(lambda n: n + 0 // (n - bad), range(20)))
    assert values_of(data.ignore_errors()) == [n for n in range(20) if n != bad]


def test_a_list_is_read_as_it_is_when_its_epoch_starts():
    items = [1, 2]
    data = mf.from_generator(items)
    items[:] = [3, 4, 5]
    assert values_of(data) == [3, 4, 5]


def test_a_generator_without_hooks_is_saved_only_between_epochs():
    feed = host_feed(mf.from_generator(range(9)).batch(2))
    feed.next()
    with pytest.raises(RuntimeError, match="from_indexed"):
        feed.state_dict()
    assert len(list(feed)) == 4
    feed.load_state_dict(feed.state_dict())
    assert (feed.epoch, len(list(feed))) == (1, 5)
