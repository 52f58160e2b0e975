"""One pass over an `IterableDataset` of Hugging Face's `datasets`."""

from collections.abc import Iterable, Iterator
from typing import Any


def is_iterable_dataset(value: object) -> bool:
    return _is_part(value) and hasattr(value, "set_epoch")


class DatasetPass:
    """It has a copy of the dataset, at the epoch that the user has set.

    The dataset applies a loaded state to every later pass of the same epoch, and its
    `state_dict` is that of the last pass. So a pass can be neither undone nor resumed
    in the user's own object.
    """

    def __init__(self, dataset: Any) -> None:
        self._dataset = _copy(dataset)
        self._set_epoch(dataset.epoch)

    def __iter__(self) -> Iterator[Any]:
        rows: Iterable[Any] = self._dataset
        return iter(rows)

    def state_dict(self) -> Any:
        return self._dataset.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # It would ignore the state of another epoch, and start from the first row.
        self._set_epoch(state.get("epoch", self._dataset.epoch))
        self._dataset.load_state_dict(state)

    def _set_epoch(self, epoch: int) -> None:
        # Its own set_epoch writes to a tensor that the copy shares.
        self._dataset._epoch = epoch


def _is_part(value: object) -> bool:
    modules = (each.__module__ for each in type(value).__mro__)
    return "datasets.iterable_dataset" in modules


def _copy(value: Any) -> Any:
    """Each of its stages holds a position.

    `deepcopy` would also copy the user's data and functions, and any model in those.
    """
    if type(value) is list and value and _is_part(value[0]):
        return [_copy(each) for each in value]
    if not _is_part(value):
        return value
    copy = object.__new__(type(value))
    vars(copy).update({name: _copy(each) for name, each in vars(value).items()})
    return copy
