"""Sources whose elements come from the user's own Python code."""

import contextlib
import functools
import hashlib
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from mirrorfeed import _callbacks, _core, _functions, _specs
from mirrorfeed._arguments import Inherited
from mirrorfeed._callbacks import Callback, Fingerprint, ParallelCalls
from mirrorfeed._dataset import SAMPLED_ROWS, Dataset
from mirrorfeed._passes import Pass, Passes
from mirrorfeed._specs import Row, SpecLike


class Indexable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


def from_indexed(
    dataset: Indexable,
    *,
    names: Sequence[str] | None = None,
    variable_length: str | Sequence[str] = (),
    spec: SpecLike | None = None,
    num_parallel_calls: ParallelCalls = None,
) -> Dataset:
    """The items of anything with `__len__` and `__getitem__`, as PyTorch's datasets.

    It has random access, so it can be split and shuffled globally, and each worker
    reads only its own items.

    Args:
        dataset: An item is a dict of fields, a tuple of them, or the one field "value".
        names: Those of a tuple's fields, which are otherwise "0", "1" and so on.
        variable_length: The fields whose first dimension varies, in case the few items
            that the spec is learnt from do not show that.
        spec: Each field's dtype and shape, as in {"x": ("float32", [None, 3])}. By
            default it is learnt from a few items, which are read now.
        num_parallel_calls: How many items may be read at once, or "auto". By default
            one, which is safe for a dataset that is not thread-safe.
    """
    source = _Indexed(dataset, names, variable_length, spec, num_parallel_calls)
    core = _core.make_indexed(source, _specs.to_core(source.spec), source.count)
    return Dataset(core, Inherited([source], _specs.text_fields(source.spec)))


def from_generator(
    generator: Callable[[], Iterable[Any]] | Iterable[Any],
    *,
    names: Sequence[str] | None = None,
    variable_length: str | Sequence[str] = (),
    spec: SpecLike | None = None,
) -> Dataset:
    """The items of a generator function or an iterable, started anew in each epoch.

    Every worker runs all of it and keeps its own rows, so it must give the same items
    on each. If it gives each worker its own, set the feed's `auto_shard` to "OFF".

    To save a feed in mid-epoch, the iterable or its iterator needs `state_dict` and
    `load_state_dict`.

    Args:
        generator: Its items are as those of `from_indexed`.
        names: As in `from_indexed`.
        variable_length: As in `from_indexed`.
        spec: As in `from_indexed`. The items that it is learnt from are not lost.
    """
    source = _Generator(generator, names, variable_length, spec)
    core = _core.make_generator(source, _specs.to_core(source.spec))
    return Dataset(core, Inherited([source], _specs.text_fields(source.spec)))


class _Source(Callback):
    def __init__(
        self,
        code: object,
        names: Sequence[str] | None,
        variable_length: str | Sequence[str],
        spec: SpecLike | None,
        parallel_calls: ParallelCalls = None,
    ) -> None:
        super().__init__(code, parallel_calls)
        self._names = names or list(spec or ())
        own = _specs.learn(self._samples()) if spec is None else _specs.parse(spec)
        self.spec = _specs.with_variable_length(own, variable_length)
        self._writer = _specs.Writer(self.spec, spec is not None)

    def _row(self, item: object) -> Row:
        single = self._names[0] if len(self._names) == 1 else "value"
        return _specs.to_row(item, self._names, single)

    def _samples(self) -> list[_functions.Arrays]:
        raise NotImplementedError


def _digests(samples: list[_functions.Arrays]) -> Fingerprint:
    def digest(array: NDArray[Any]) -> str:
        is_string = array.dtype.kind == "O"
        values = repr(array.tolist()).encode() if is_string else array.tobytes()
        return hashlib.sha256(values).hexdigest()[:16]

    return {
        name: [digest(each[name]) for each in samples if name in each]
        for name in samples[0]
    }


class _Indexed(_Source):
    def __init__(self, dataset: Indexable, *options: Any) -> None:
        self._dataset = dataset
        self.count = len(dataset)
        super().__init__(dataset, *options)

    def read(self, index: int) -> list[NDArray[Any]]:
        return self._writer.values(self._row(self._dataset[index]))

    def check_unchanged(self) -> None:
        if (count := len(self._dataset)) != self.count:
            raise RuntimeError(
                f"{self.name} had {self.count} items, but now has {count}; call "
                "from_indexed again"
            )

    def fingerprint(self) -> Fingerprint:
        """Without the fields that are random."""
        first, second = (_digests(self._read_some()) for _ in range(2))
        return {name: each for name, each in first.items() if second.get(name) == each}

    def _samples(self) -> list[_functions.Arrays]:
        advice = "move its random transforms to maps of mf.fn, or that take `rng`"
        with _callbacks.warning_of_global_draws(self.name, advice):
            return self._read_some()

    def _read_some(self) -> list[_functions.Arrays]:
        def read(index: int) -> _functions.Arrays:
            return _specs.to_arrays(self._row(self._dataset[index]))

        if self.count == 0:
            raise ValueError(f"{self.name} is empty, so from_indexed needs a `spec`")
        # From all over it and unevenly, since its lengths may be sorted or periodic.
        last = SAMPLED_ROWS - 1
        indexes = {(self.count - 1) * i * i // last**2 for i in range(SAMPLED_ROWS)}
        calls = [functools.partial(read, index) for index in sorted(indexes)]
        return _functions.results_ignoring_errors(calls, f"Indexed({self.name})")


class _Generator(_Source):
    is_pure = False

    def __init__(self, generator: Any, *options: Any) -> None:
        # With no cycle, a dropped pass closes its generator before the collector can.
        own = weakref.proxy(self)
        self._passes = Passes(generator, lambda item: _specs.to_arrays(own._row(item)))
        self.has_state_between_passes = self._passes.has_shared_state
        self._open: dict[int, Pass] = {}
        super().__init__(generator, *options)

    def open(self) -> int:
        number = next(self._numbers)
        self._open[number] = self._passes.start()
        return number

    def next(self, number: int) -> list[NDArray[Any]] | None:
        for item in self._open[number]:
            return self._writer.values(self._row(item))
        return None

    def close(self, number: int) -> None:
        del self._open[number]

    def save(self, number: int) -> bytes:
        return self._with_state(number).save()

    def restore(self, number: int, state: bytes) -> None:
        self._with_state(number).restore(state)

    def save_between_passes(self) -> bytes:
        return self._passes.save()

    def restore_between_passes(self, state: bytes) -> None:
        self._passes.restore(state)

    def fingerprint(self) -> Fingerprint:
        return _digests(self._samples())

    def inferring_spec(self) -> contextlib.AbstractContextManager[None]:
        return self._passes.sampling()

    def _with_state(self, number: int) -> Pass:
        if not self._open[number].has_state():
            raise RuntimeError(
                f"the position of {self.name} within an epoch is unknown; make it an "
                "iterable with state_dict and load_state_dict, or use from_indexed"
            )
        return self._open[number]

    def _samples(self) -> list[_functions.Arrays]:
        with self.inferring_spec():
            items = self._passes.start()

            def read() -> _functions.Arrays | None:
                return next((_specs.to_arrays(self._row(item)) for item in items), None)

            stage = f"Generator({self.name})"
            first = _functions.results_ignoring_errors([read], stage)[0]
            if first is None:
                raise ValueError(f"{self.name} is empty, so it needs a `spec`")
            samples = [first]
            # A feed raises the error in its turn.
            with contextlib.suppress(Exception):
                samples += itertools.islice(iter(read, None), SAMPLED_ROWS - 1)
        return samples
