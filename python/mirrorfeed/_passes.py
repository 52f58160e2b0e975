"""The passes over a user's generator, such that none loses an item of the next."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mirrorfeed import _callbacks, _hugging_face


class Pass(Iterator[Any]):
    """One run of an iterable. It first gives what `earlier` has read of that run."""

    def __init__(
        self, iterable: Iterable[Any], earlier: _Recording | None = None
    ) -> None:
        self._iterable = iterable
        self._iterator: Iterator[Any] | None = None
        self._earlier = earlier
        self._position = 0
        # An iterable may show a loaded state only once it has gone on from there.
        self.loaded_state: bytes | None = None
        self.has_ended = False

    def __next__(self) -> Any:
        self.loaded_state = None
        if self._earlier is not None and self._earlier.has(self._position):
            self._position += 1
            return self._earlier.item(self._position - 1)
        try:
            return next(self._begun())
        except StopIteration:
            self.has_ended = True
            raise

    def state_owner(self) -> object | None:
        if _callbacks.has_state(self._iterable):
            return self._iterable
        return self._begun() if _callbacks.has_state(self._begun()) else None

    def _begun(self) -> Iterator[Any]:
        # Not before it is needed, so that the iterable can first be restored.
        if self._iterator is None:
            self._iterator = iter(self._iterable)
        return self._iterator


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
        self._is_factory = is_factory
        self._copy = copy
        self.has_shared_state = (
            not is_factory
            and _callbacks.has_state(generator)
            and not _hugging_face.is_iterable_dataset(generator)
        )
        self._is_sampling = False
        # It waits for a feed to go on with it.
        self._recording: _Recording | None = None
        # The last pass over an iterable with a state, that iterable, and how it began.
        self._stateful: tuple[Pass, object, bytes] | None = None
        # What was last loaded, if no pass has begun since.
        self._loaded: _Loaded | None = None

    def start(self) -> Pass:
        self._rewind(even_if_ended=self._is_sampling)
        recording = self._recording
        if recording is None or recording.process != os.getpid():
            iterable = self._generator() if self._is_factory else self._generator
            if _hugging_face.is_iterable_dataset(iterable):
                return Pass(_hugging_face.DatasetPass(iterable))
            run = Pass(iterable)
            if _callbacks.has_state(iterable):
                return self._track(run, iterable)
            if not self._is_sampling or isinstance(iterable, Sequence):
                return run
            if (owner := run.state_owner()) is not None:
                return self._track(run, owner)
            # It may be reading from a queue or a socket, so its samples are kept.
            recording = self._recording = _Recording(run, self._copy)
        if not self._is_sampling:
            recording.is_growing, self._recording = False, None
        return Pass(recording.rest, recording)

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
            return last[2]
        return self._state_of(self._generator)

    def restore(self, state: bytes) -> None:
        self._stateful = None
        self._load(self._generator, state)

    def _track(self, run: Pass, owner: object) -> Pass:
        self._stateful = run, owner, self._state_of(owner)
        self._loaded = None
        return run

    def _load(self, owner: object, state: bytes) -> None:
        self._loaded = _Loaded(state, _callbacks.save_state(owner))
        _callbacks.restore_state(owner, state)

    def _state_of(self, owner: object) -> bytes:
        """Where its next pass starts. Some put off a load until then."""
        shown, last = _callbacks.save_state(owner), self._loaded
        return last.state if last is not None and last.shown == shown else shown

    def _rewind(self, even_if_ended: bool) -> None:
        """Prefetching has taken a pass that was left to a place that nobody chose."""
        last, self._stateful = self._stateful, None
        if last is not None and (even_if_ended or not last[0].has_ended):
            self._load(last[1], last[2])
