"""tf.data: vectorised by hand, autotuned, and drained with no Python in the loop."""

import itertools
import math
import time
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from delivery import (
    CHANNEL_DEVIATIONS,
    CHANNEL_MEANS,
    CROP_AREAS,
    CROP_RATIOS,
    CROP_SIDE,
    PIXEL_DEVIATION,
    PIXEL_MEAN,
    RECORD_FLOATS,
    SEED,
    Array,
)
from peer import WAIT_STRIDE, Peer

# Enough to tell two settings apart, where a whole epoch may take many seconds.
TRIAL_ROWS = {"cheap-map": 524_288, "images": 512}
USUAL_TRIAL_ROWS = 65_536


def add_one(values: Array) -> tuple[Array, ...]:
    return (values + 1,)


def normalise(images: Array, labels: Array) -> tuple[Array, ...]:
    return (tf.cast(images, tf.float32) - PIXEL_MEAN) / PIXEL_DEVIATION, labels


def parse(records: Array) -> tuple[Array, ...]:
    features = {
        "value": tf.io.FixedLenFeature([RECORD_FLOATS], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    parsed = tf.io.parse_example(records, features)
    return parsed["value"], parsed["label"]


def augment(path: Array, label: Array, antialias: bool) -> tuple[Array, ...]:
    file = tf.io.read_file(path)
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(file),
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=CROP_RATIOS,
        area_range=CROP_AREAS,
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    window = tf.concat([corner[:2], size[:2]], 0)
    crop = tf.io.decode_and_crop_jpeg(
        file, window, 3, fancy_upscaling=False, dct_method="INTEGER_FAST"
    )
    crop = tf.image.resize(crop, (CROP_SIDE, CROP_SIDE), antialias=antialias)
    crop = tf.image.random_flip_left_right(crop)
    # Broadcasting over whole lines is much faster than over three channels.
    lines = tf.reshape(crop, (CROP_SIDE, -1)) - CHANNEL_MEANS * CROP_SIDE
    lines *= [1 / each for each in CHANNEL_DEVIATIONS] * CROP_SIDE
    return tf.reshape(lines, (CROP_SIDE, CROP_SIDE, 3)), label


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

    def build(
        self, rows: int, parallel_batch: bool, parallel_reads: bool = False
    ) -> None:
        calls = tf.data.AUTOTUNE if parallel_batch else None
        batch = "batch(AUTOTUNE)" if parallel_batch else "batch"
        if self.workload == "cheap-map":
            data = tf.data.Dataset.range(rows).batch(self.batch, False, calls)
            data = data.map(add_one, tf.data.AUTOTUNE)
            stages = f"range > {batch} > map(AUTOTUNE)"
        elif self.workload == "images":
            paths, labels = self.list_photographs()
            data = tf.data.Dataset.from_tensor_slices((paths[:rows], labels[:rows]))
            reads = tf.data.AUTOTUNE if parallel_reads else self.threads
            data = data.shuffle(rows, SEED).map(
                lambda path, label: augment(path, label, self.antialias),
                reads,
                deterministic=False,
            )
            data = data.batch(self.batch, False, calls)
            stages = (
                f"paths > shuffle > map({'AUTOTUNE' if parallel_reads else reads}, in "
                "any order: decode_and_crop_jpeg with the fast DCT and plain "
                f"upsampling, bilinear resize, {self.describe_antialiasing()}) "
                f"> {batch}"
            )
        elif self.workload == "records":
            data = tf.data.Dataset.list_files(f"{self.folder}/*.tfrecord", False)
            reads = tf.data.AUTOTUNE if parallel_reads else None
            data = data.interleave(tf.data.TFRecordDataset, 4, 1, reads)
            data = data.take(rows) if rows < self.rows else data
            data = data.shuffle(10_000, SEED).batch(self.batch, False, calls)
            data = data.map(parse, tf.data.AUTOTUNE)
            interleave = "interleave(AUTOTUNE)" if parallel_reads else "interleave"
            stages = f"files > {interleave} > shuffle > {batch} > map(AUTOTUNE)"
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
        self.epoch_steps = math.ceil(rows / self.batch)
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
        rows = min(TRIAL_ROWS.get(self.workload, USUAL_TRIAL_ROWS), self.rows)

        def trial(choice: tuple[bool, bool]) -> tuple[float, tuple[bool, bool]]:
            self.build(rows, *choice)
            return min(self.run_laps(1)[0] for _ in range(3)), choice

        reads = (False, True) if self.workload in ("records", "images") else (False,)
        took, best = min(map(trial, itertools.product((False, True), reads)))
        self.build(self.rows, *best)
        # The trials have warmed it up, and an epoch of `slices` takes over 10 s.
        self.lap_seconds = took * self.rows / rows

    def run_laps(self, count: int) -> tuple[float, list[float]]:
        # An iterator does no work until it is asked, and this one then ends.
        iterator = self.iterate(count)
        steps = tf.constant(self.epoch_steps * count)
        start = time.perf_counter()
        waits = self.drain(iterator, steps)
        seconds = time.perf_counter() - start
        if next(iterator, None) is not None:
            raise RuntimeError("tf.data was not drained")
        return seconds, waits.numpy().tolist()

    def read_epoch(self) -> Iterator[tuple[Array, ...]]:
        for step in self.iterate(1):
            yield tuple(field.numpy() for field in step)
