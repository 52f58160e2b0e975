"""Ctrl-C, exit, fork, and leaks."""

import ctypes
import gc
import os
import queue
import signal
import sys
import threading
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest

import mirrorfeed as mf
from helpers import PATIENCE, epoch_of, host_feed, run, script, started, wait_until

PRELUDE = """
        import itertools, os, signal, threading, time
        # A shell's background job starts with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def feed_of(data):
            return mf.MirroredStrategy(devices="host", threads=3).distribute(data)
        def stuck():
            print("ready", flush=True)
            threading.Event().wait()
            yield 0
        blocked = mf.from_generator(stuck, spec={"value": int}).batch(1)
        busy = mf.range(10**12).map(lambda row: row, pure=True).batch(100)
        class Silent:
            def send(self, worker, message): pass
            def receive(self): print("ready", flush=True)
"""


@pytest.mark.parametrize(
    "code",
    [
        "list(feed_of(blocked))",
        "blocked.map(lambda row: row)",
        "mf.from_generator(stuck)",
        "mf.MirroredStrategy(devices='host', workers=2, mailbox=Silent())",
        """
        feed = feed_of(blocked)
        try: feed.next(timeout=0.2)
        except TimeoutError: feed.reset(1)""",
    ],
)
def test_ctrl_c_ends_a_wait(code):
    with started(*script(f"{PRELUDE}\n        {code}")) as process:
        assert process.stdout.readline() == "ready\n"
        threading.Event().wait(0.5)  # Mostly it is then within the wait.
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == -signal.SIGINT, errors
    assert errors.endswith("KeyboardInterrupt\n")


def test_a_feed_goes_on_after_an_interrupted_wait():
    items, states = queue.Queue(), []
    data = mf.from_generator(lambda: iter(items.get, None), spec={"value": int})
    feed = host_feed(data.batch(2))

    def interrupt(*_):
        states.append(feed.state_dict())  # As a handler of SIGTERM would.
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        list(feed)
    signal.signal(signal.SIGALRM, before)
    for item in (1, 2, None):
        items.put(item)
    assert (epoch_of(feed), states[0]["step"]) == ([[1, 2]], 0)


@pytest.mark.parametrize(
    "code",
    [
        "feed = feed_of(busy); step = feed.next()",
        "kept = feed_of(busy).next().replicas[0]['value'].__dlpack__()",
        "loop = iter(busy); next(loop)",
        """
        def start_feeds():
            while True: feed_of(busy)
        threading.Thread(target=start_feeds, daemon=True).start(); time.sleep(0.3)""",
        """
        def consume():
            try:
                for step in feed_of(busy): pass
            except (RuntimeError, ValueError): pass  # It has been closed.
        threading.Thread(target=consume, daemon=True).start(); time.sleep(0.3)""",
        """
        feed = feed_of(blocked)
        try: feed.next(timeout=0.2)
        except TimeoutError: pass""",
        """
        def spin():
            while True: time.sleep(0.001)
        feed = feed_of(mf.from_generator(spin, spec={"value": int}).batch(1))
        try: feed.next(timeout=0.2)
        except TimeoutError: pass""",
    ],
    ids=["open", "kept", "loop", "starting", "daemon", "blocked", "spinning"],
)
def test_exit_neither_hangs_nor_crashes(code):
    with started(
        *script(f"{PRELUDE}\n        {code}\n        raise SystemExit(7)")
    ) as process:
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 7, errors
    assert "terminate" not in errors and "Fatal" not in errors


def test_a_feed_may_be_dropped_after_a_subinterpreter_has_existed():
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    pytest.importorskip(name)
    code = f"""
        import {name} as interpreters
        interpreters.destroy(interpreters.create())
        feed = feed_of(mf.range(8).batch(2))
        feed.next()
        del feed
        print("dropped")"""
    assert run(*script(PRELUDE + code)) == "dropped\n"


def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    code = """
        import numpy
        strategy = mf.MirroredStrategy(devices="host", threads=3)
        feed = strategy.distribute(busy)
        kept = numpy.from_dlpack(feed.next().replicas[0]["value"])
        for _ in range(10):
            if os.fork() == 0:
                for use in (feed.next, feed.state_dict, strategy.barrier):
                    try: use()
                    except RuntimeError as error: assert "child of fork()" in str(error)
                    else: raise SystemExit(1)
                assert kept[99] == 99 == next(iter(busy))["value"][99]
                raise SystemExit(0)
            assert os.wait()[1] == 0
            feed.next()
        print(feed.next().index)"""
    assert run("-Wignore", *script(PRELUDE + code)) == "11\n"


def test_a_forked_child_does_not_share_a_generators_open_file(tmp_path):
    (tmp_path / "lines").write_text("a line\n" * 20_000)
    code = """
        import os
        data = mf.from_generator(lambda: (line for line in open("lines")))
        if os.fork(): os.wait()
        print(len(list(data.batch(1000).unbatch())))"""
    assert run("-Wignore", *script(code), cwd=tmp_path) == "20000\n" * 2


class Module:
    """It owns a feed of its own methods, which is a cycle."""

    def __init__(self):
        data = mf.from_indexed(self).map(self.transform).batch(4)
        self.feed = host_feed(
            data.concatenate(mf.from_generator(self.generate).batch(4))
        )

    def __len__(self):
        return 40

    def __getitem__(self, index):
        return index

    def transform(self, row):
        if row["value"] == 13:
            raise LookupError
        return row

    def generate(self):
        yield from range(99)


def threads_of_feeds():
    names = []
    for file in Path("/proc/self/task").glob("*/comm"):
        try:
            names.append(file.read_text())
        except OSError:  # It has just ended.
            continue
    return names.count("mf-order\n")


def test_an_owner_of_its_own_feed_is_collected():
    gc.collect()
    before = threads_of_feeds()
    module = Module()
    with pytest.raises(LookupError):
        list(module.feed)
    alive = weakref.ref(module)
    del module
    wait_until(lambda: (gc.collect(), alive())[1] is None)
    wait_until(lambda: threads_of_feeds() <= before)


def test_a_feed_may_be_dropped_by_its_own_function():
    before, owner = threads_of_feeds(), []

    def drop(row):
        wait_until(lambda: owner)
        owner[0] = None
        return row

    # Only a pure function runs before the first step is asked for.
    data = mf.range(99).map(drop, pure=True, output={"value": int})
    owner.append(host_feed(data.batch(4)))
    wait_until(lambda: owner == [None] and threads_of_feeds() <= before)


class MallocInfo(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]


def resources():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    gc.collect()
    info = mallinfo()
    return np.array(
        [
            len(os.listdir("/proc/self/task")),
            len(os.listdir("/proc/self/fd")),
            len(gc.get_objects()),
            tracemalloc.get_traced_memory()[0],
            info.field4 + info.field7 - tracemalloc.get_tracemalloc_memory(),
            len(Path("/proc/self/maps").read_text().splitlines()),
        ]
    )


def test_a_thousand_feeds_leak_nothing():
    pytest.importorskip("torch")
    sources = weakref.WeakValueDictionary()

    def use_a_feed(number):
        sources[number] = source = np.arange(4096)
        data = mf.zip(
            [
                mf.from_tensor_slices(source).map(
                    lambda row, rng: 1 // int(row["value"] - 9)
                ),
                mf.from_indexed(range(16), names=["a"]),
                mf.from_generator(lambda: ({"b": str(n)} for n in range(16))),
            ]
        )
        loader = mf.torch.DataLoader(data.batch(4), threads=2)
        for batch in loader:
            if number % 2 and batch.step == 1:
                break

    def use_feeds(count):
        for number in range(count):
            try:
                use_a_feed(number)
            except ZeroDivisionError:
                assert number % 2 == 0
        wait_until(lambda: (gc.collect(), len(sources))[1] == 0)
        return resources()

    tracemalloc.start()
    before = use_feeds(100)
    growth = use_feeds(1000) - before
    tracemalloc.stop()
    print("threads, files, objects, Python's bytes, malloc's bytes, mappings:", growth)
    assert (growth <= [2, 0, 200, 100_000, 300_000, 50]).all(), growth
