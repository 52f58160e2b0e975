"""What the loaders for PyTorch and JAX share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from mirrorfeed import _core, _errors, _specs, _strategy
from mirrorfeed._dataset import Dataset
from mirrorfeed._feed import ENDLESS, Feed, Skipped, Steps
from mirrorfeed._pipeline_file import PipelineFile
from mirrorfeed._settings import FeedSettings, StrategySettings
from mirrorfeed._step import global_rows

if TYPE_CHECKING:
    from typing_extensions import Self

Batch = TypeVar("Batch")


class StepInfo:
    """What a batch knows of its step.

    Attributes:
        epoch: From 0.
        step: From 0 in each epoch.
        rows: The real rows of this process. It may be 0 at the end of an epoch.
    """

    def _describe(self, step: _core.Step, rows: int) -> None:
        self.epoch = step.epoch
        self.step = step.index
        self.rows = rows
        self._global_rows = step.global_rows

    @property
    def global_rows(self) -> int:
        """The real rows of all processes: what to divide a sum by."""
        if not hasattr(self, "_global_rows"):
            raise AttributeError(
                "only a loader's own batch has global_rows; pass it to a jitted "
                "function or a wrapped model as an argument"
            )
        return global_rows(self._global_rows)


def split_settings(
    data: Dataset | PipelineFile, settings: Mapping[str, Any]
) -> tuple[Dataset, _core.PipelineFile]:
    """The dataset, and any settings of its file with these on top."""
    for name in {"replicas", "cores_per_replica"} & settings.keys():
        raise TypeError(f"a DataLoader sets `{name}` itself; see MirroredStrategy")
    base = data._core if isinstance(data, PipelineFile) else _core.PipelineFile()
    own = _strategy.with_settings(base, settings, StrategySettings, FeedSettings)
    return data.data if isinstance(data, PipelineFile) else data, own


def on_devices(settings: _core.PipelineFile, names: list[str]) -> _core.PipelineFile:
    """With a replica on each. They are all the host, or all GPUs."""
    devices = names[:1] if names[0] == "host" else names
    own = {"replicas": len(names), "devices": devices}
    return _strategy.with_settings(settings, own, StrategySettings)


class Loader(Generic[Batch]):
    def __init__(
        self, strategy: _strategy.MirroredStrategy, feed: Feed, timeout: float | None
    ) -> None:
        self._strategy = strategy
        self._feed = feed
        self._timeout = timeout
        self._loop = _Loop(may_be_a_peek=True)
        self._is_tuple = _specs.is_tuple(feed._fields)
        if not feed._data._core.is_batched:
            _errors.warn(
                "the dataset has no batch stage, so each element is taken for a batch "
                "and cut along its first axis; end it with batch(size)"
            )

    def __iter__(self) -> Iterator[Batch]:
        """An epoch, or after `load_state_dict` the rest of one.

        After a `break` it starts the next epoch, but after a peek at the first batch,
        as by `next(iter(loader))`, it starts with that batch. Endless data goes on
        where it was.
        """
        self._feed._finish_abandoned_loop(is_replaced=True)
        if self._loop.is_over:
            self._loop = _Loop(may_be_a_peek=True)
            return iter(())
        self._begin_loop()
        if self._loop.may_be_a_peek and self._feed._can_repeat_steps():
            self._loop.start = self._feed._position()
        return _Batches(self, self._loop)

    def __len__(self) -> int:
        """The steps of an epoch. It is a TypeError if that is unknown."""
        return len(self._feed)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            hints = {
                "dataset": "; count the rows with batch.global_rows",
                "sampler": "; call the loader's own set_epoch, if any",
            }
            raise AttributeError(f"the loader has no {name!r}{hints.get(name, '')}")

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """That of the batch that comes next, from 0."""
        return self._feed.epoch

    @property
    def plan(self) -> _core.Plan:
        """What it does with its dataset, and why. Print it."""
        return self._feed.plan

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop that epoch. Each has its own order without this, too.

        A state that has just been loaded keeps its place, if it is of that epoch.
        """
        if self._is_endless():
            return
        if epoch == self.epoch and self._undo_peek():
            self._loop = _Loop(may_be_a_peek=True, first=self._loop.first)
        elif self._loop.loaded_epoch == epoch == self.epoch - 1:
            self._loop.is_over = True
        else:
            if self._loop.steps > 0 or epoch != self.epoch:
                self._feed.reset(epoch)
            self._loop = _Loop(may_be_a_peek=True)

    def skip(self, steps: int) -> None:
        """Leaves out the next batches, up to the epoch's end, without reading them.

        Call it on every rank, within a loop or before one.
        """
        if steps == 0 or self._loop.is_over:
            return
        if not self._feed._is_in_loop():
            loaded_epoch = self._loop.loaded_epoch
            self._begin_loop()
            self._loop.loaded_epoch = loaded_epoch
        loop = self._loop
        # A batch that was kept for the next loop is the first to go.
        self._feed.skip(steps - (loop.steps == 0 and loop.first is not None))
        loop.start = loop.first = None
        loop.may_be_a_peek = False

    def taken(self) -> list[int]:
        """How many elements a `blend` has given of each pipeline; see `Feed.taken`."""
        return self._feed.taken()

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was taken, whatever has been prefetched.

        It holds no data. Call it on every rank after the same step; each then gets one
        state that serves them all.
        """
        return self._feed.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a saved state, on every rank.

        The next loop is the rest of its epoch, or the next epoch if none is left. The
        number of ranks may have changed, unless they read files of their own.
        """
        self._feed.load_state_dict(state)
        self._loop = _Loop(may_be_a_peek=True, loaded_epoch=state.get("epoch"))

    def agree_to_stop(self, wants_to_stop: bool) -> bool:
        """Call it on every rank after each step, to stop all at once, as on SIGTERM."""
        return self._strategy.agree_to_stop(wants_to_stop)

    def profile(self) -> _core.Profile:
        """Where the time has gone since the last call, and what limits the rate."""
        return self._feed.profile()

    def skipped(self) -> Skipped:
        """What `ignore_errors` and `pack` have left out so far."""
        return self._feed.skipped()

    def close(self) -> None:
        """Stops its threads. Batches that are kept stay valid."""
        self._feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<{type(self).__module__}.{type(self).__name__} of "
            f"{self._feed._data._core.spec_text}>"
        )

    def _to_batch(self, step: _core.Step, copy: bool | None) -> Batch:
        """`copy` is as in DLPack."""
        raise NotImplementedError

    def _is_endless(self) -> bool:
        return self._feed._length == ENDLESS

    def _begin_loop(self) -> None:
        self._feed._finish_abandoned_loop()
        last = self._loop
        if self._undo_peek():
            # Otherwise next(iter(loader)) would give one batch for ever. With several
            # ranks it does so in PyTorch too, and one may well peek alone.
            again = self._strategy.workers > 1 and not self._is_endless()
            self._loop = _Loop(may_be_a_peek=again, first=last.first)
        else:
            if last.steps > 0 and not self._is_endless():
                self._skip_rest_of_epoch()
            self._loop = _Loop(may_be_a_peek=last.may_be_a_peek and last.steps == 0)

    def _undo_peek(self) -> bool:
        """If the last loop was a peek, puts its batch back and returns True.

        A loop whose one batch was the whole of its epoch is not a peek.
        """
        loop = self._loop
        if loop.first is not None:
            return loop.first.epoch == self.epoch
        if loop.steps != 1 or loop.start is None or loop.start.epoch != self.epoch:
            return False
        self._feed._core.seek(loop.start)
        return True

    def _skip_rest_of_epoch(self) -> None:
        position = self._feed._position()
        if position.step == 0:  # The loop was left at the epoch's last step.
            return
        if self._strategy.in_cluster:
            self._check_all_skip(position.epoch)
        self._feed.reset(position.epoch + 1)

    def _check_all_skip(self, epoch: int) -> None:
        """One alone would shuffle otherwise than the rest, and rows would be lost."""
        problem = (
            f"this rank has left epoch {epoch} early and begun another loop, but not "
            "all others have; leave it on all ranks, or call set_epoch before each loop"
        )
        try:
            epochs = self._strategy._core.all_gather(b"skip %d" % epoch)
        except TimeoutError as error:
            raise RuntimeError(problem) from error
        if len(set(epochs)) > 1:
            raise RuntimeError(problem)


@dataclass
class _Loop:
    """How far a loader's latest loop has got."""

    may_be_a_peek: bool
    steps: int = 0
    # A peek is undone by going back to its start, where the feed can. Otherwise its
    # step is kept for the next loop, until this one asks for a second.
    start: _core.Position | None = None
    first: _core.Step | None = None
    # The epoch of a state that has been loaded since the last loop.
    loaded_epoch: int | None = None
    # set_epoch has asked for the loaded epoch, but none of it is left.
    is_over: bool = False


class _Batches(Iterator[Batch]):
    def __init__(self, loader: Loader[Batch], loop: _Loop) -> None:
        self._loader = loader
        self._loop: _Loop | None = loop
        self._steps = Steps(loader._feed, loader._timeout)

    def __next__(self) -> Batch:
        loader, loop = self._loader, self._loop
        if loop is None:
            raise StopIteration
        if loop is not loader._loop:
            raise RuntimeError(
                "the loader has since begun another loop, or loaded a state; two loops "
                "at once need two loaders"
            )
        step, loop.first = loop.first if loop.steps == 0 else None, None
        if step is None and (step := next(self._steps, None)) is None:
            self._loop, loader._loop = None, _Loop(may_be_a_peek=True)
            raise StopIteration
        loop.steps += 1
        if loop.steps == 1 and loop.may_be_a_peek and loop.start is None:
            loop.first = step
            # The trainer may write to the batch.
            return loader._to_batch(step, copy=True)
        return loader._to_batch(step, copy=None)
