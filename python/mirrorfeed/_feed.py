"""A dataset's steps, prepared ahead on the engine's threads."""

from __future__ import annotations

import ast
import atexit
import base64
import contextlib
import functools
import json
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mirrorfeed import _core, _errors, _passes
from mirrorfeed._callbacks import Callback, Fingerprint
from mirrorfeed._step import Step

if TYPE_CHECKING:
    from typing_extensions import Self

    from mirrorfeed._dataset import Dataset


# As a number of steps.
ENDLESS = -1


class Skipped(NamedTuple):
    """What has been left out at the user's request.

    Attributes:
        total: The elements that `ignore_errors` has left out.
        errors: Those of the first 100.
        tokens: The tokens that `pack` has cut off or dropped.
        documents: The elements that had those.
    """

    total: int
    errors: list[str]
    tokens: int = 0
    documents: int = 0


class Feed:
    """The steps of a dataset. `MirroredStrategy.distribute` makes one.

    A `for` loop takes the rest of the current epoch, so after a `break` the next one
    goes on from there. It is closed by `close`, by a `with`, or when it is dropped.
    """

    def __init__(
        self,
        strategy: _core.Strategy,
        data: Dataset,
        settings: _core.PipelineFile,
        whole_elements: bool = False,
    ) -> None:
        self._strategy = strategy
        self._data_rank, self._data_size = strategy.ranks[0]
        self._data = data
        self._callbacks = list(dict.fromkeys(data._inherited.callbacks))
        self._settings = settings
        self._whole_elements = whole_elements
        # A loop that has begun, and has not come to its end.
        self._loop: weakref.ref[Steps] | None = None
        self._start(None)
        if not whole_elements and strategy.worker_index == 0:
            for warning in self._plan.warnings:
                _errors.warn(warning)

    @property
    def plan(self) -> _core.Plan:
        """What it does with its dataset, and why. Print it."""
        return self._plan

    @property
    def epoch(self) -> int:
        """That of the step that comes next, from 0."""
        return self._position().epoch

    def __iter__(self) -> Iterator[Step]:
        return map(functools.partial(Step, fields=self._fields), Steps(self))

    def next(self, timeout: float | None = None) -> Step | None:
        """The next step, or None once at the end of each epoch.

        After `timeout` seconds it raises a TimeoutError that names the stages at work.
        No step is lost by that.
        """
        self._finish_abandoned_loop()
        step = self._core.next(timeout)
        return None if step is None else Step(step, self._fields)

    def __len__(self) -> int:
        """The steps of an epoch. It is a TypeError if that is unknown."""
        if self._length < 0:
            raise TypeError(
                "the number of steps is not known ahead; `steps_per_epoch` sets one"
            )
        return self._length

    def __bool__(self) -> bool:
        return True

    def reset(self, epoch: int) -> None:
        """Goes to the start of an epoch, as if all before it had run to their end."""
        self._loop = None
        self._core.reset(epoch)

    def skip(self, steps: int) -> None:
        """Leaves out the next steps, up to the epoch's end, without reading them."""
        self._finish_abandoned_loop()
        self._core.skip(steps)

    def taken(self) -> list[int]:
        """How many elements a `blend` has given of each pipeline since the run began.

        The blend must be the dataset's source. The list is empty from the feed's
        start, `reset` or `skip` until the next step.
        """
        return self._position().taken

    def state_dict(self) -> dict[str, Any]:
        """The place after the last step that was taken, whatever has been prefetched.

        It holds no data, only strings and numbers. In a cluster, call it on every
        worker after the same step; each then gets one state that serves them all.
        """
        position = self._strategy.gather_position(self._position())
        iterables = self._iterables_states()
        return ({"iterables": iterables} if iterables else {}) | {
            "position": base64.b64encode(position.to_bytes()).decode(),
            "epoch": position.epoch,
            "step": position.step,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a state of any feed with this dataset, whatever its replicas.

        It takes over the seeds that were drawn there. The batch size and a blend's
        weights may have changed. The next loop gives the rest of that epoch, or the
        next if none is left. In a cluster, call it on every worker.
        """
        if not isinstance(state, Mapping) or not isinstance(state.get("position"), str):
            raise ValueError("that is no result of a feed's state_dict()")
        start = _core.Position.from_bytes(base64.b64decode(state["position"]))
        before = self._position()
        # First, so that two feeds never have their memory or run a generator at once.
        self._core.close()
        own = [each.save_between_passes() for each in self._iterables()]
        try:
            self._restore_iterables(state.get("iterables"))
            self._start(start)
        except Exception:
            with contextlib.suppress(Exception):
                for each, saved in zip(self._iterables(), own, strict=True):
                    each.restore_between_passes(saved)
                self._start(before)
            raise
        self._core.leave_loop()

    def profile(self) -> _core.Profile:
        """Where the time has gone since the last call, and what limits the rate."""
        return self._core.take_profile()

    def skipped(self) -> Skipped:
        """What `ignore_errors` and `pack` have left out so far."""
        return Skipped(*self._core.skipped())

    def close(self) -> None:
        """Stops its threads. Steps and tensors that are kept stay valid."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<mirrorfeed.Feed of {self._data._core.spec_text}>"

    def _start(self, position: _core.Position | None) -> None:
        self._core = _core.Feed(
            self._strategy,
            self._data._core,
            self._settings,
            self._whole_elements,
            # The trainer may change what other code does between epochs.
            all(each.is_declared_pure for each in self._callbacks),
            position,
        )
        _open_feeds.add(self)
        self._plan = self._core.plan()
        text = self._data._inherited.text
        self._fields = {name: name in text for name in self._plan.fields}
        self._loop = None
        self._length = self._settings.steps_per_epoch or self._plan.steps_per_pass
        if self._strategy.in_cluster:
            self._compare_with_other_workers()

    def _has_own_rows(self) -> bool:
        return self._plan.policy != "DATA" and self._data_size > 1

    def _compare_with_other_workers(self) -> None:
        if self._has_own_rows():  # A worker that runs dry gets empty steps.
            lengths = list(map(int, self._strategy.all_gather(b"%d" % self._length)))
            self._length = max(lengths) if min(lengths) >= 0 else min(lengths)
            return
        own = json.dumps([_fingerprint(each) for each in self._callbacks]).encode()
        workers = [json.loads(each) for each in self._strategy.all_gather(own)]
        for callback, *each in zip(self._callbacks, *workers, strict=False):
            if _items_differ(each):
                self.close()
                raise ValueError(
                    f"the workers have different items in {callback.name}, so dividing "
                    "its rows would lose some; build it with one seed on all, or if "
                    'each worker has its own data, set auto_shard="OFF"'
                )

    def _iterables(self) -> list[Callback]:
        """Users' iterables with a state, which the engine saves only within a pass."""
        return [each for each in self._callbacks if each.has_state_between_passes]

    def _iterables_states(self) -> str | None:
        """Those of each worker that has rows of its own, as text."""
        if not self._iterables():
            return None
        own = [each.save_between_passes() for each in self._iterables()]
        workers = [repr(own).encode()]
        if self._strategy.in_cluster and self._has_own_rows():
            # The workers of a replica have one state.
            gathered = self._strategy.all_gather(
                b"%d %s" % (self._data_rank, workers[0])
            )
            workers = list(dict(each.split(b" ", 1) for each in gathered).values())
        return b"\n".join(workers).decode()

    def _restore_iterables(self, text: str | None) -> None:
        if text is not None:
            workers = text.split("\n")
            states = ast.literal_eval(workers[self._data_rank % len(workers)])
            # If their numbers differ, the engine refuses the state.
            for each, state in zip(self._iterables(), states, strict=False):
                each.restore_between_passes(state)

    def _finish_abandoned_loop(self, is_replaced: bool = False) -> None:
        if self._loop is not None and (is_replaced or self._loop() is None):
            self._loop = None
            self._core.leave_loop()

    def _is_in_loop(self) -> bool:
        return self._loop is not None and self._loop() is not None

    def _can_repeat_steps(self) -> bool:
        """Whether it can go back alone, and no code of the user's would notice."""
        is_pure = all(each.is_pure for each in self._callbacks)
        return is_pure and not self._plan.is_in_lockstep

    def _position(self) -> _core.Position:
        self._finish_abandoned_loop()
        return self._core.position()


def _fingerprint(callback: Callback) -> Fingerprint:
    try:
        return callback.fingerprint()
    except Exception:  # The feed raises it in its turn, and the others must not wait.
        return {}


def _items_differ(workers: list[Fingerprint]) -> bool:
    """Whether the workers' samples of a source are of different items.

    Some fields may differ, as augmented ones do, if another one identifies the items:
    it is equal on all workers, and not constant.
    """
    names = [name for name in workers[0] if all(name in each for each in workers)]
    equal = [n for n in names if all(each[n] == workers[0][n] for each in workers)]
    return equal != names and all(len(set(workers[0][n])) == 1 for n in equal)


class Steps(Iterator[_core.Step]):
    """The rest of a feed's epoch. It can go on after a timeout or Ctrl-C."""

    def __init__(self, feed: Feed, timeout: float | None = None) -> None:
        for callback in feed._callbacks:
            callback.check_unchanged()
        feed._finish_abandoned_loop(is_replaced=True)
        feed._loop = weakref.ref(self)
        self._feed = feed
        self._timeout = timeout
        self._has_ended = False

    def __next__(self) -> _core.Step:
        if not self._has_ended:
            if (step := self._feed._core.next(self._timeout)) is not None:
                return step
            self._has_ended = True
            self._feed._loop = None
        raise StopIteration


_open_feeds: weakref.WeakSet[Feed] = weakref.WeakSet()


@atexit.register
def _shut_down() -> None:
    for feed in list(_open_feeds):
        feed.close()
    _core.shut_down_callbacks()
    _passes.close_all()
