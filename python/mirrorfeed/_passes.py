"""The passes over a user's generator, such that none loses an item of the next."""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mirrorfeed import _callbacks, _hugging_face
from mirrorfeed._threads import Result, ThreadPool

_END = object()


class Pass(Iterator[Any]):
    """One run of an iterable, on one of `threads` if there are any."""

    def __init__(
        self, make: Callable[[], Iterable[Any]], threads: ThreadPool | None = None
    ) -> None:
        self._threads = threads
        self._thread = None
        # The iterable and, once it has begun, its iterator.
        self._parts: list[Any] = []
        # An iterable may show a loaded state only once it has gone on from there.
        self._loaded_state: bytes | None = None
        self.has_ended = False
        if threads is not None:
            self._thread = threads.take()
            _open_passes.add(self)
        self._call(lambda: self._parts.append(make()))

    @property
    def iterable(self) -> Any:
        return self._parts[0]

    def __next__(self) -> Any:
        self._loaded_state = None
        item = _END if self.has_ended else self._call(self._next)
        if item is _END:
            self.has_ended = True
            self._give_back_thread()
            raise StopIteration
        return item

    def has_state(self) -> bool:
        if len(self._parts) == 1 and not _callbacks.has_state(self.iterable):
            self._call(self._begin)
        return _callbacks.has_state(self._owner())

    def save(self) -> bytes:
        return self._loaded_state or self._call_on_owner(_callbacks.save_state)

    def restore(self, state: bytes) -> None:
        self._call_on_owner(lambda owner: _callbacks.restore_state(owner, state))
        self._loaded_state = state

    def close(self) -> None:
        self.has_ended = True
        if self._thread is not None:
            # A pass that starts during the wait then gets the same thread.
            self._thread.drop(self._parts, meanwhile=self._give_back_thread)

    def __del__(self) -> None:
        self.close()

    def _call(self, function: Callable[[], Result]) -> Result:
        return function() if self._thread is None else self._thread.call(function)

    def _call_on_owner(self, function: Callable[[Any], Result]) -> Result:
        # Ctrl-C may have left it waiting for an item that never comes.
        if self._thread is not None and self._thread.is_busy:
            return function(self._owner())
        return self._call(lambda: function(self._owner()))

    def _next(self) -> Any:
        self._begin()
        return next(self._parts[1], _END)

    def _owner(self) -> object:
        """What has the position, if anything has. `has_state` has been asked."""
        return self._parts[0 if _callbacks.has_state(self.iterable) else 1]

    def _begin(self) -> None:
        # Not before it is needed, so that the iterable can first be restored.
        if len(self._parts) == 1:
            self._parts.append(iter(self.iterable))

    def _give_back_thread(self) -> None:
        threads, self._threads = self._threads, None
        if threads is not None and self._thread is not None:
            threads.give_back(self._thread)


_open_passes: weakref.WeakSet[Pass] = weakref.WeakSet()


def close_all() -> None:
    """For the exit, which would close generators on the main thread."""
    for each in list(_open_passes):
        each.close()


class _Recording:
    """What has been read of a pass only as samples, with any errors in their places."""

    def __init__(self, rest: Pass, copy: Callable[[Any], Any]) -> None:
        self.rest = rest
        self.is_growing = True
        # A child of fork() would share the offsets of the files that it has open.
        self.process = os.getpid()
        self._copy = copy
        self._items: list[Any] = []

    def has(self, position: int) -> bool:
        if position == len(self._items) and self.is_growing and not self.rest.has_ended:
            try:
                self._items.append(self._copy(next(self.rest)))
            except Exception as error:
                if not self.rest.has_ended:
                    self._items.append(error)
        return position < len(self._items)

    def item(self, position: int) -> Any:
        if isinstance(self._items[position], Exception):
            raise self._items[position]
        return self._items[position]


class _Replay(Iterator[Any]):
    """What has been recorded, and then the rest."""

    def __init__(self, recording: _Recording) -> None:
        self._recording = recording
        self._position = 0

    def __next__(self) -> Any:
        if not self._recording.has(self._position):
            return next(self._recording.rest)
        self._position += 1
        return self._recording.item(self._position - 1)


class _Loaded(NamedTuple):
    state: bytes
    # What `state_dict` gave just before the load.
    shown: bytes


class Passes:
    """Starts them. `copy` makes an item one that can be kept."""

    def __init__(self, generator: Any, copy: Callable[[Any], Any]) -> None:
        is_factory = isinstance(generator, type) or not isinstance(generator, Iterable)
        if isinstance(generator, Iterator) or (is_factory and not callable(generator)):
            raise TypeError(
                "from_generator starts anew in each epoch, so it needs a generator "
                "function or an iterable such as a list, but got an object of type "
                f"{type(generator).__name__}; pass `function`, not `function()`, or "
                "`lambda: iterator` for one that starts again by itself"
            )
        self._generator = generator
        self._make = functools.partial(_iterable_of, generator, is_factory)
        self._copy = copy
        is_plain = type(generator) in (list, tuple, range, np.ndarray)
        self._threads = None if is_plain else ThreadPool()
        self.has_shared_state = (
            not is_factory
            and _callbacks.has_state(generator)
            and not _hugging_face.is_iterable_dataset(generator)
        )
        self._is_sampling = False
        # It waits for a feed to go on with it.
        self._recording: _Recording | None = None
        # The last pass over an iterable with a state, and how it began.
        self._stateful: tuple[Pass, bytes] | None = None
        # What was last loaded, if no pass has begun since.
        self._loaded: _Loaded | None = None

    def start(self) -> Pass:
        self._rewind(even_if_ended=self._is_sampling)
        recording = self._recording
        if recording is None or recording.process != os.getpid():
            run = Pass(self._make, self._threads)
            if isinstance(run.iterable, _hugging_face.DatasetPass):
                return run
            if _callbacks.has_state(run.iterable):
                return self._track(run)
            if not self._is_sampling or isinstance(run.iterable, Sequence):
                return run
            if run.has_state():
                return self._track(run)
            # It may be reading from a queue or a socket, so its samples are kept.
            recording = self._recording = _Recording(run, self._copy)
        if not self._is_sampling:
            recording.is_growing, self._recording = False, None
        return Pass(functools.partial(_Replay, recording))

    @contextlib.contextmanager
    def sampling(self) -> Iterator[None]:
        """The passes that start meanwhile leave no trace."""
        self._rewind(even_if_ended=False)
        outer, self._is_sampling = self._is_sampling, True
        try:
            yield
        finally:
            self._is_sampling = outer
            self._rewind(even_if_ended=True)

    def save(self) -> bytes:
        """The state of the one iterable, outside any pass that has not ended."""
        last = self._stateful
        if last is not None and not last[0].has_ended:
            return last[1]
        return self._next_start(_callbacks.save_state(self._generator))

    def restore(self, state: bytes) -> None:
        self._stateful = None
        self._loaded = _Loaded(state, _callbacks.save_state(self._generator))
        _callbacks.restore_state(self._generator, state)

    def _track(self, run: Pass) -> Pass:
        self._stateful = run, self._next_start(run.save())
        self._loaded = None
        return run

    def _next_start(self, shown: bytes) -> bytes:
        """Some iterables put off a load until their next pass."""
        last = self._loaded
        return last.state if last is not None and last.shown == shown else shown

    def _rewind(self, even_if_ended: bool) -> None:
        """Prefetching has taken a pass that was left to a place that nobody chose."""
        last, self._stateful = self._stateful, None
        if last is not None and (even_if_ended or not last[0].has_ended):
            run, start = last
            self._loaded = _Loaded(start, run.save())
            run.restore(start)


def _iterable_of(generator: Any, is_factory: bool) -> Any:
    iterable = generator() if is_factory else generator
    if _hugging_face.is_iterable_dataset(iterable):
        return _hugging_face.DatasetPass(iterable)
    return iterable
