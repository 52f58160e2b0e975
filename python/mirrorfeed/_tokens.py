"""What the host has counted in a share's rows of tokens."""

from __future__ import annotations

from typing import NamedTuple

from mirrorfeed import _core

CU_SEQLENS = "cu_seqlens"


class RowCounts(NamedTuple):
    """By row, with those that pad a share. None is what was not asked for."""

    loss_tokens: list[int] | None = None
    sequences: list[int] | None = None
    longest: list[int] | None = None

    @classmethod
    def of(cls, step: _core.Step, replica: int) -> RowCounts:
        return cls(*step.count_rows(replica))

    def part(self, rows: slice) -> RowCounts:
        return RowCounts(*(None if each is None else each[rows] for each in self))


class TokenCounts:
    """They are known on the host, so reading one waits for no device."""

    _row_counts = RowCounts()
    _global_loss_tokens: int | None = None

    @property
    def loss_tokens(self) -> int:
        """With the setting `loss_tokens`: those of these rows, on this rank."""
        if self._row_counts.loss_tokens is None:
            raise _no_loss_tokens()
        return sum(self._row_counts.loss_tokens)

    @property
    def global_loss_tokens(self) -> int:
        """Those of the whole step, each counted once: what to divide a loss by."""
        if self._row_counts.loss_tokens is None:
            raise _no_loss_tokens()
        if self._global_loss_tokens is None:
            raise RuntimeError(
                "global_loss_tokens is not known, since the workers have rows of their "
                "own and are no cluster; initialise torch.distributed first, give them "
                'a mailbox, use auto_shard="DATA", or sum their loss_tokens yourself'
            )
        return self._global_loss_tokens

    @property
    def max_seqlen(self) -> int:
        """With the setting `cu_seqlens`: the longest sequence in that tensor."""
        if self._row_counts.longest is None:
            raise RuntimeError(
                'the feed finds no sequences; give it cu_seqlens="segments"'
            )
        return max(self._row_counts.longest, default=0)

    def _count_tokens(self, step: _core.Step, replica: int) -> None:
        if step.counts_tokens:
            self._row_counts = RowCounts.of(step, replica)
            self._global_loss_tokens = step.global_loss_tokens


def _no_loss_tokens() -> RuntimeError:
    return RuntimeError('the feed counts no loss tokens; give it loss_tokens="targets"')
