"""Python's callables for map, filter and inner pipelines."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mirrorfeed import _callbacks, _core, _errors, _specs, _values
from mirrorfeed._callbacks import Callback, ParallelCalls
from mirrorfeed._specs import FieldSpec, Row, Spec, SpecLike

if TYPE_CHECKING:
    from mirrorfeed._dataset import Dataset

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class CallOptions:
    field: str | None = None
    pure: bool | None = None
    parallel_calls: ParallelCalls = None
    seed: int | None = None
    output: SpecLike | None = None
    variable_length: str | Sequence[str] = ()


class _Function(Callback):
    def __init__(
        self, function: Callable[..., Any], data: Dataset, options: CallOptions
    ) -> None:
        calls = options.parallel_calls
        if options.pure is False and calls not in (None, 1):
            raise ValueError("num_parallel_calls needs a function that is pure")
        super().__init__(function, "auto" if options.pure and calls is None else calls)
        self._function = function
        self.is_pure = options.pure is not False
        self.is_declared_pure = bool(options.pure)
        self.has_state = _callbacks.has_state(function)
        self._field = None if options.field == "*" else options.field
        self._input = data.element_spec
        if self._field is not None:
            self._input = data.select([self._field]).element_spec
        self._reader = _specs.Reader(self._input)

    def text_after(self, before: set[str]) -> set[str]:
        """The fields that are `str` after this stage."""
        return before

    def _argument(self, values: list[Any]) -> object:
        if self._field is not None:
            return self._reader.values(values)[0]
        return self._reader.element(values)

    def save(self, _owner: int) -> bytes:
        return _callbacks.save_state(self._function)

    def restore(self, _owner: int, state: bytes) -> None:
        _callbacks.restore_state(self._function, state)

    @contextlib.contextmanager
    def inferring_spec(self) -> Iterator[None]:
        if self.is_pure:
            yield
            return
        if not self.has_state:
            raise ValueError(
                f"learning a spec would run {self.name}, and change its state; give "
                "this map its `output`, or give that state_dict and load_state_dict"
            )
        state = self.save(0)
        try:
            yield
        finally:
            self.restore(0, state)


class Predicate(_Function):
    def call(self, values: list[Any]) -> bool:
        keeps = self._function(self._argument(values))
        if keeps is None:
            raise TypeError(f"{self.name} must give true or false, but gave None")
        return bool(keeps)

    def build(self) -> _core.Function:
        return _core.make_predicate(self, _specs.to_core(self._input))


class Map(_Function):
    def __init__(
        self, function: Callable[..., Any], data: Dataset, options: CallOptions
    ) -> None:
        super().__init__(function, data, options)
        self._seed = options.seed
        self._takes_rng_by_name = _parameter(function, "rng") is not None
        self._is_random = self._takes_rng_by_name or options.seed is not None
        if self._is_random and not self.is_pure:
            raise ValueError("a function that takes `rng` must be pure but for that")
        self._single = next(iter(self._input)) if len(self._input) == 1 else None
        self._names: list[str] | None = None

        if options.output is not None:
            self._output = _specs.parse(options.output)
            self._names = list(self._output)
            self._single = self._names[0] if len(self._names) == 1 else None
            keeps_rows = False
        else:
            self._output, keeps_rows = self._learn(data)
        if options.variable_length:
            keeps_rows = False
            names = options.variable_length
            self._output = _specs.with_variable_length(self._output, names)
        # The engine need not run the function to know the rows of a batch.
        self._resizes = any(
            dim is None and not (keeps_rows and axis == 0)
            for _, shape in self._output.values()
            for axis, dim in enumerate(shape)
        )
        self._writer = _specs.Writer(self._output, options.output is not None)

    def call(self, values: list[Any], entropy: int | None) -> list[NDArray[Any]]:
        return self._writer.values(self._row(values, entropy))

    def build(self) -> _core.Function:
        specs = _specs.to_core(self._input), _specs.to_core(self._output)
        return _core.make_map(self, *specs, self._resizes, self._is_random, self._seed)

    def text_after(self, before: set[str]) -> set[str]:
        return (before - self._input.keys()) | _specs.text_fields(self._output)

    def _row(self, values: list[Any], entropy: int | None) -> Row:
        argument = self._argument(values)
        if entropy is None:
            result = self._function(argument)
        elif self._takes_rng_by_name:
            result = self._function(argument, rng=np.random.default_rng(entropy))
        else:
            result = self._function(argument, np.random.default_rng(entropy))
        return _specs.to_row(result, self._names, self._single)

    def _learn(self, data: Dataset) -> tuple[Spec, bool]:
        """The spec of its results, and whether it keeps the rows of a batch."""
        is_batch = data._core.is_batched
        samples = self._sample(data, _specs.to_arrays)
        output = _specs.learn([result for _, result in samples])
        output = _follow_input(output, self._input, samples, is_batch)
        return output, is_batch and all(_keeps_rows(*pair) for pair in samples)

    def _sample(
        self, data: Dataset, keep: Callable[[Row], Row]
    ) -> list[tuple[Arrays, Row]]:
        """What it is given, and `keep` of what it gives, for the first elements."""

        def call(number: int, row: Row) -> tuple[Arrays, Row]:
            given = {name: row[name] for name in self._input}
            before = _specs.to_arrays(given)
            entropy = number if self._is_random else None
            return before, keep(self._row(list(given.values()), entropy))

        rows = data._sample("give the map its `output`")
        advice = "take a parameter `rng` and draw from that, or use one of mf.fn"
        with (
            self.inferring_spec(),
            _callbacks.warning_of_global_draws(self.name, advice),
        ):
            calls = [functools.partial(call, *each) for each in enumerate(rows)]
            return results_ignoring_errors(calls, f"Map({self.name})")


def results_ignoring_errors(
    calls: Sequence[Callable[[], Any]], stage: str
) -> list[Any]:
    """The results of those that work. A feed raises the others' errors in turn."""
    results, first_error = [], None
    for call in calls:
        try:
            results.append(call())
        except Exception as error:
            first_error = first_error or error
    if first_error is not None and not results:
        _errors.add_place(first_error, f"{stage}, while its spec was being learnt")
        raise first_error
    return results


def _parameter(function: Callable[..., Any], name: str) -> inspect.Parameter | None:
    """One that a functools.partial has not filled."""
    try:
        parameter = inspect.signature(function).parameters.get(name)
    except (TypeError, ValueError):  # Some that are written in C have no signature.
        return None
    return None if name in getattr(function, "keywords", {}) else parameter


def _keeps_rows(given: Arrays, result: Arrays) -> bool:
    rows = next(iter(given.values())).shape[:1]
    return all(array.shape[:1] == rows for array in result.values())


def _follow_input(
    output: Spec, given: Spec, samples: list[tuple[Arrays, Arrays]], is_batch: bool
) -> Spec:
    """Makes a dimension unknown if it may depend on what varies in the input."""
    varying = [
        [before[name].shape[axis] for before, _ in samples]
        for name, (_, shape) in given.items()
        for axis, dim in enumerate(shape)
        if dim is None
    ]
    # A few batches may well be padded to one length by chance.
    rows_vary = is_batch and any(
        dtype in _values.STRINGS or None in shape[1:] for dtype, shape in given.values()
    )

    def is_fixed(name: str, rank: int, axis: int, dim: int | None) -> bool:
        before = given.get(name, FieldSpec("")).shape
        if len(before) == rank and before[axis] is not None and before[axis] == dim:
            return True
        return [dim] * len(samples) not in varying and not (rows_vary and axis > 0)

    return {
        name: FieldSpec(
            dtype,
            tuple(
                dim if is_fixed(name, len(shape), axis, dim) else None
                for axis, dim in enumerate(shape)
            ),
        )
        for name, (dtype, shape) in output.items()
    }


class Inner(Callback):
    """Makes the inner pipelines of an interleave or a flat_map."""

    is_pure = False  # They may have generators.

    def __init__(self, function: Callable[[Any], Dataset], outer: Dataset) -> None:
        super().__init__(function)
        self._function = function
        self._input = outer.element_spec
        self._reader = _specs.Reader(self._input)
        self.text: set[str] = set()
        # While a spec is inferred, that of the inner pipelines' callbacks too.
        self._inference: contextlib.ExitStack | None = None
        self._first = outer._sample("an inner pipeline needs one")[0]

    def call(self, values: list[Any]) -> _core.Dataset:
        from mirrorfeed._dataset import Dataset

        inner = self._function(self._reader.element(values))
        if not isinstance(inner, Dataset):
            raise TypeError(
                f"it must give a Dataset, but gave a {type(inner).__name__}"
            )
        self.text = inner._inherited.text
        if self._inference is not None:
            self._inference.enter_context(
                _callbacks.inferring_spec(inner._inherited.callbacks)
            )
        return inner._core

    @contextlib.contextmanager
    def inferring_spec(self) -> Iterator[None]:
        outer = self._inference
        with contextlib.ExitStack() as self._inference:
            try:
                yield
            finally:
                self._inference = outer

    def example(self) -> _core.Dataset:
        return self.call(list(self._first.values()))

    def build(self) -> _core.InnerCallable:
        return _core.make_inner(self, _specs.to_core(self._input))
