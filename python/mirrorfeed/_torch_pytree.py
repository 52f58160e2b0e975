"""Batches as nodes of PyTorch's pytrees, which go by the exact type."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from torch.utils import _pytree


@dataclass(frozen=True)
class _Context:
    # None for a list.
    names: tuple[str, ...] | None
    # Not compared, since the batches of all steps must have one structure.
    counts: dict[str, Any] = field(default_factory=dict, compare=False)


def register(kind: type[Any]) -> None:
    """For a dict or a list. What `tree_map` makes of one keeps its attributes."""

    def unflatten(values: Iterable[Any], context: _Context) -> Any:
        names = context.names
        batch = kind(values if names is None else zip(names, values, strict=True))
        vars(batch).update(context.counts)
        return batch

    _pytree.register_pytree_node(
        kind,
        _flatten,
        unflatten,
        serialized_type_name=f"{kind.__module__}.{kind.__name__}",
        to_dumpable_context=lambda context: context.names,
        from_dumpable_context=lambda names: _Context(names and tuple(names)),
        flatten_with_keys_fn=_flatten_with_keys,
    )


def _flatten(batch: Any) -> tuple[list[Any], _Context]:
    if isinstance(batch, dict):
        return list(batch.values()), _Context(tuple(batch), dict(vars(batch)))
    return list(batch), _Context(None, dict(vars(batch)))


def _flatten_with_keys(batch: Any) -> tuple[list[tuple[Any, Any]], _Context]:
    values, context = _flatten(batch)
    if context.names is None:
        keys: Iterable[Any] = map(_pytree.SequenceKey, range(len(values)))
    else:
        keys = map(_pytree.MappingKey, context.names)
    return list(zip(keys, values, strict=True)), context
