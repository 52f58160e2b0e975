"""The threads on which users' generators run.

What a generator holds across a `yield` may belong to its thread, as `torch.no_grad`,
`torch.autocast`, `np.errstate` and an SQLite connection do. So it must start, run and
be closed on one thread, which runs no other code meanwhile.
"""

from __future__ import annotations

import contextlib
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Result = TypeVar("Result")
_Outcome = tuple[Any, BaseException | None]
_Call = tuple[Callable[[], Any], queue.SimpleQueue[_Outcome]]

# In seconds. Code that takes longer to close may be waiting for the caller.
_GRACE_PERIOD = 2


class CallThread(threading.Thread):
    """Runs calls in order. It is a daemon, since one may never return."""

    def __init__(self) -> None:
        super().__init__(name="mf-generator", daemon=True)
        self.is_busy = False
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._is_stopping = False
        self.start()

    def call(self, function: Callable[[], Result]) -> Result:
        if not self._takes_calls():
            return function()
        result, error = self._submit(function).get()
        if error is None:
            return cast(Result, result)
        try:
            raise error
        finally:
            del error  # Its traceback has this frame.

    def drop(self, objects: list[Any], meanwhile: Callable[[], None]) -> None:
        """Empties the list on this thread, which closes any generator only it holds."""
        if not self._takes_calls():
            meanwhile()
            return
        timeout = 0 if self.is_busy else _GRACE_PERIOD
        done = self._submit(objects.clear)
        meanwhile()
        with contextlib.suppress(queue.Empty):
            done.get(timeout=timeout)

    def stop(self) -> None:
        self._is_stopping = True
        self._calls.put(None)

    def run(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        """It keeps nothing afterwards, so that the user's objects can be collected."""
        if (call := self._calls.get()) is None:
            return False
        function, outcomes = call
        self.is_busy = True
        outcome: _Outcome
        try:
            outcome = function(), None
        except BaseException as error:
            outcome = None, error
        self.is_busy = False
        outcomes.put(outcome)
        del outcome, call, function  # An error's traceback has this frame.
        return True

    def _submit(self, function: Callable[[], Any]) -> queue.SimpleQueue[_Outcome]:
        outcomes: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        self._calls.put((function, outcomes))
        return outcomes

    def _takes_calls(self) -> bool:
        # A child of fork() has none of its parent's threads.
        is_running = self.is_alive() and not self._is_stopping
        is_other = self.ident != threading.get_ident()
        return is_running and is_other and not sys.is_finalizing()


class ThreadPool:
    """Those of one source.

    Passes that follow one another get the same thread, since the user's object may
    keep a connection from one to the next.
    """

    def __init__(self) -> None:
        self._idle: list[CallThread] = []
        self._is_closed = False

    def take(self) -> CallThread:
        with contextlib.suppress(IndexError):
            while True:
                if (thread := self._idle.pop()).is_alive():
                    return thread
        return CallThread()

    def give_back(self, thread: CallThread) -> None:
        if self._is_closed:  # The garbage collector finalises a cycle in any order.
            thread.stop()
        else:
            self._idle.append(thread)

    def __del__(self) -> None:
        self._is_closed = True
        for thread in self._idle:
            thread.stop()
