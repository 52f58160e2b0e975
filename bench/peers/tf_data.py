"""tf.data: vectorised by hand, autotuned, and drained with no Python in the loop."""

import time
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from peer import PIXEL_DEVIATION, PIXEL_MEAN, SEED, WAIT_STRIDE, Array, Peer

# Enough to tell two settings apart, where a whole epoch may take many seconds.
TRIAL_ROWS = 65_536


def add_one(values: Array) -> tuple[Array, ...]:
    return (values + 1,)


def normalise(images: Array, labels: Array) -> tuple[Array, ...]:
    return (tf.cast(images, tf.float32) - PIXEL_MEAN) / PIXEL_DEVIATION, labels


def drain(iterator: Any, steps: Array) -> Array:
    """Takes so many steps, and returns a sample of the waits."""
    waits = tf.TensorArray(tf.float64, steps // WAIT_STRIDE, element_shape=())
    for index in tf.range(steps // WAIT_STRIDE):
        for _ in range(WAIT_STRIDE - 1):
            step = iterator.get_next()
        with tf.control_dependencies(step):
            asked = tf.timestamp()
        with tf.control_dependencies([asked]):
            step = iterator.get_next()
        with tf.control_dependencies(step):
            waits = waits.write(index, tf.timestamp() - asked)
    for _ in tf.range(steps % WAIT_STRIDE):
        iterator.get_next()
    return waits.stack()


class TfData(Peer):
    def load(self, source: tuple[Array, ...]) -> None:
        tf.config.set_visible_devices([], "GPU")
        tf.config.threading.set_inter_op_parallelism_threads(self.threads)
        tf.config.threading.set_intra_op_parallelism_threads(self.threads)
        self.source = tuple(map(tf.constant, source))
        self.drain = tf.function(drain)

    def build(self, rows: int, parallel_batch: bool) -> None:
        calls = tf.data.AUTOTUNE if parallel_batch else None
        batch = "batch(AUTOTUNE)" if parallel_batch else "batch"
        if self.workload == "cheap-map":
            data = tf.data.Dataset.range(rows).batch(self.batch, False, calls)
            data = data.map(add_one, tf.data.AUTOTUNE)
            stages = f"range > {batch} > map(AUTOTUNE)"
        else:
            source = self.source
            if rows < self.rows:
                source = tuple(field[:rows] for field in source)
            data = tf.data.Dataset.from_tensor_slices(source)
            if self.workload == "slices-batched":
                data = data.batch(self.batch, False, calls).shuffle(self.steps, SEED)
                stages = f"slices > {batch} > shuffle"
            else:
                data = data.shuffle(rows, SEED).batch(self.batch, False, calls)
                stages = f"slices > shuffle > {batch}"
        if self.workload == "small-images":
            data = data.map(normalise, tf.data.AUTOTUNE)
            stages += " > map(AUTOTUNE)"
        self.epoch = data
        self.settings = (
            f"TensorFlow {tf.__version__}; {stages} > prefetch(AUTOTUNE); "
            f"autotuned for {self.threads} CPUs, drained inside a tf.function"
        )

    def iterate(self, epochs: int) -> Any:
        options = tf.data.Options()
        options.autotune.enabled = True
        options.autotune.cpu_budget = self.threads
        data = self.epoch.repeat(epochs).prefetch(tf.data.AUTOTUNE)
        return iter(data.with_options(options))

    def first_step(self) -> float:
        start = time.perf_counter()
        self.build(self.rows, parallel_batch=False)
        iterator = self.iterate(1)  # Named, so that its end is not timed.
        next(iterator)
        return time.perf_counter() - start

    def warm_up(self, seconds: float) -> None:
        def trial(parallel_batch: bool) -> float:
            rows = TRIAL_ROWS * (1 if self.source else 8)
            self.build(min(rows, self.rows), parallel_batch)
            return min(self.run_epochs(1)[0] for _ in range(3))

        self.build(self.rows, min(False, True, key=trial))
        super().warm_up(seconds)

    def run_epochs(self, count: int) -> tuple[float, list[float]]:
        # An iterator does no work until it is asked, and this one then ends.
        iterator = self.iterate(count)
        steps = tf.cast(self.epoch.cardinality() * count, tf.int32)
        start = time.perf_counter()
        waits = self.drain(iterator, steps)
        seconds = time.perf_counter() - start
        if next(iterator, None) is not None:
            raise RuntimeError("tf.data was not drained")
        return seconds, waits.numpy().tolist()

    def read_epoch(self) -> Iterator[tuple[Array, ...]]:
        for step in self.iterate(1):
            yield tuple(field.numpy() for field in step)
