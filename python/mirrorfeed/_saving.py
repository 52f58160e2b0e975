"""What saving a corpus reports."""

from typing import NamedTuple

from mirrorfeed._feed import Skipped


class SavedCorpus(NamedTuple):
    """The result of `Dataset.save_corpus`.

    The last worker to finish has `is_complete`, and the counts of the whole corpus.
    Any other has those of its own part, and the workers that had not finished theirs.
    """

    is_complete: bool
    documents: int
    tokens: int
    dtype: str
    missing_workers: list[int]
    skipped: Skipped
