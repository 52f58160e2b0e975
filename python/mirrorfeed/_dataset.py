"""A description of data: a source, and the stages that follow it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from mirrorfeed import _batch_map, _callbacks, _core, _functions, _specs
from mirrorfeed._arguments import Inherited, to_node
from mirrorfeed._callbacks import ParallelCalls
from mirrorfeed._feed import Skipped
from mirrorfeed._preview import Preview, draw
from mirrorfeed._saving import SavedCorpus
from mirrorfeed._specs import FieldSpec, Row, SpecLike
from mirrorfeed._stages import Stages
from mirrorfeed._stats import Stats
from mirrorfeed._strategy import MirroredStrategy

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from mirrorfeed._settings import FeedSettings

# How many elements a spec is learnt from.
SAMPLED_ROWS = 8
SAMPLED_BATCHES = 2


class Dataset(Stages):
    """A source and its stages. Names and meanings are tf.data's.

    It is immutable: each stage returns a new one. An element is a dict of named
    fields. Iterating over a dataset gives NumPy arrays, for a look at it; to train,
    give it to a DataLoader or a MirroredStrategy.
    """

    def __init__(self, core: _core.Dataset, inherited: Inherited) -> None:
        self._core = core
        strings = {name for name, dtype, _ in core.spec if dtype == "string"}
        self._inherited = Inherited(list(inherited.callbacks), inherited.text & strings)

    @property
    def element_spec(self) -> dict[str, FieldSpec]:
        """The dtype and shape of each field."""
        return _specs.from_core(self._core.spec, self._inherited.text)

    def map(
        self,
        fn: _core.Function | Callable[..., Any] | str,
        field: str | None = None,
        *,
        num_parallel_calls: ParallelCalls = None,
        deterministic: bool | None = None,
        pure: bool | None = None,
        seed: int | None = None,
        variable_length: str | Sequence[str] = (),
        output: SpecLike | None = None,
    ) -> Dataset:
        """Applies a function to each element: a row, or after `batch` a global batch.

        Args:
            fn: One of `mirrorfeed.fn`, or your own. Yours gets a dict of NumPy arrays,
                which it may keep or change, and returns the new dict. If it has a
                parameter `rng`, that gets the element's own numpy.random.Generator.
            field: The one field that `fn` is given, while the others pass through.
                Yours then gets that array, and returns the new one or a dict.
            num_parallel_calls: How many calls of yours may run at once, or "auto".
                That helps where it releases the GIL, as NumPy and Pillow do.
            deterministic: The order is always kept. False only says that workers may
                not rely on that.
            pure: By default yours is called on one thread at a time, but in any order
                and perhaps twice, so its result must follow from its input. True says
                that it is thread-safe too. With False it is called once for each
                element, in order, and its `state_dict` is saved with the feed's.
            seed: That of `rng`. By default one is drawn.
            variable_length: The fields that yours returns whose first dimension varies,
                in case the first few elements do not show that.
            output: The dtype and shape of each field that yours returns, as in
                {"x": ("float32", [None, 3])}. By default it is learnt now, from calls
                on the first few elements.
        """
        options = _functions.CallOptions(
            field, pure, num_parallel_calls, seed, output, variable_length
        )
        function, inherited = self._function(fn, _functions.Map, options)
        arguments = {
            "fn": function,
            "field": field,
            "num_parallel_calls": num_parallel_calls,
            "deterministic": deterministic,
        }
        return Dataset(self._core.add_stage("map", to_node(arguments)), inherited)

    def map_batches(
        self,
        fn: Callable[..., Any],
        batch_size: int = 256,
        *,
        num_parallel_calls: ParallelCalls = None,
        pure: bool | None = None,
        seed: int | None = None,
        output: SpecLike | None = None,
    ) -> Dataset:
        """Calls your function on batches of rows, and gives its results as rows again.

        That suits a tokenizer, which is quickest on many texts at once. The other
        arguments are as those of `map`.

        Args:
            fn: It gets a dict with an array for each field, or a list of arrays for
                one whose length varies. It returns such a dict, with any number of
                rows. The rows in a list may differ in length.
            batch_size: The most rows that it gets at a time.
            output: The dtype and shape of each field in one row, as in
                {"tokens": ("int32", [None])}.
        """
        options = _functions.CallOptions(None, pure, num_parallel_calls, seed, output)
        return _batch_map.map_batches(self, fn, batch_size, options)

    def filter(
        self,
        fn: _core.Function | Callable[[Any], object] | str,
        field: str | None = None,
        *,
        pure: bool | None = None,
    ) -> Dataset:
        """Keeps the elements for which a function gives true.

        The arguments are as those of `map`.
        """
        options = _functions.CallOptions(field, pure)
        function, inherited = self._function(fn, _functions.Predicate, options)
        arguments = {"fn": function, "field": field}
        return Dataset(self._core.add_stage("filter", to_node(arguments)), inherited)

    def explain(self, **settings: Unpack[FeedSettings]) -> _core.Plan:
        """What a feed of one replica would do with it, and why. Print the result."""
        strategy = MirroredStrategy(replicas=1, workers=1)
        return strategy._explain(self, settings, not self._core.is_batched)

    def build_indexes(self) -> int:
        """Builds and keeps the indexes of its files of records, and counts the records.

        Shuffles then start at once, and a DATA worker reads only its own records.
        """
        return self._core.build_indexes()

    def stats(
        self,
        fields: str | Sequence[str] = (),
        *,
        axis: int | None = None,
        max_rows: int | None = None,
        threads: int | None = None,
    ) -> Stats:
        """The count, mean, std, min and max of its numbers, over one pass.

        Batches are taken as their rows, without padding. The results are the same for
        any number of threads.

        Args:
            fields: By default, all that do not hold strings.
            axis: Gives results for each position on this axis of a row. A field that
                lacks it is taken whole, unless `fields` names it.
            max_rows: The most rows to read. An endless dataset needs it.
            threads: By default, the CPUs that the process may use.
        """
        names = [fields] if isinstance(fields, str) else list(fields)
        return Stats(_core.compute_stats(self._core, names, axis, max_rows, threads))

    def save_corpus(
        self,
        prefix: str | os.PathLike[str],
        *,
        dtype: Literal["uint16", "int32"] | None = None,
        overwrite: bool = False,
        workers: int = 1,
        worker_index: int = 0,
        auto_shard: Literal["AUTO", "OFF"] = "AUTO",
        run: str = "",
        threads: int | None = None,
    ) -> SavedCorpus:
        """Writes one pass as a Megatron corpus, whole or not at all.

        Each element is a document, with the list `tokens`. Any other field must be a
        list as long, such as a loss mask, and `token_documents` gives it back.

        Args:
            prefix: The files are PREFIX.bin and PREFIX.idx.
            dtype: That of the tokens there. By default, the first that holds them all.
            overwrite: Whether to replace a corpus that is there.
            workers: The processes that share the work. They need only the same folder,
                and the last to finish completes the corpus.
            worker_index: Which of them this is, from 0.
            auto_shard: "OFF" says that this dataset is the worker's part already.
            run: Only parts with the same pipeline and the same `run` are joined. Give
                another when your functions change, so that no older part is taken.
            threads: By default, the CPUs that the process may use.
        """
        if auto_shard not in ("AUTO", "OFF"):
            raise ValueError(f'auto_shard must be "AUTO" or "OFF", got {auto_shard!r}')
        saved = _core.save_corpus(
            self._core,
            os.fsencode(prefix),
            dtype,
            overwrite,
            workers,
            worker_index,
            auto_shard == "AUTO",
            run,
            threads,
        )
        return SavedCorpus(*saved[:5], Skipped(*saved[5:]))

    def preview(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        step: int = 0,
        field: str | None = None,
        columns: int = 8,
        replicas: int = 1,
    ) -> Preview:
        """Draws the images of a batch as the model sees them, a row for each replica.

        A notebook shows the result. With a `path`, it is also written there as a PNG.
        """
        strategy = MirroredStrategy(replicas=replicas, devices="host", workers=1)
        with strategy.distribute(self) as feed:
            return draw(self._core, feed, path, step, field, columns)

    def __iter__(self) -> Iterator[Any]:
        """One epoch of whole elements, on the host, whatever launcher there is."""
        spec = self.element_spec
        ragged = (n for n, _, shape in self._core.spec if _specs.RAGGED in shape)
        spec |= {f"{name}.offsets": FieldSpec("int64", (None,)) for name in ragged}
        return map(_specs.Reader(spec).element, self._values())

    def __len__(self) -> int:
        """The number of elements in an epoch. It is a TypeError if that is unknown."""
        count = self._core.cardinality
        if count < 0:
            why = "never ends" if count == -1 else "has a length that only a run tells"
            raise TypeError(f"the dataset {why}")
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        count = self._core.cardinality
        length = {-1: "endless", -2: "of unknown length"}.get(count, f"of {count}")
        return f"<mirrorfeed.Dataset {length}: {self._core.spec_text}>"

    def _values(self) -> Iterator[list[Any]]:
        strategy = MirroredStrategy(replicas=1, devices="host", workers=1)
        with strategy._distribute_elements(self) as feed:
            for step in feed:
                yield [step._core.read(0, 0, name) for name in step._fields]

    def _function(
        self,
        fn: object,
        kind: type[_functions.Map | _functions.Predicate],
        options: _functions.CallOptions,
    ) -> tuple[object, Inherited]:
        """The engine's form of it, and what the dataset after it inherits."""
        callbacks, text = self._inherited.callbacks, self._inherited.text
        if getattr(fn, "__module__", None) == "mirrorfeed.fn" and callable(fn):
            fn = fn()  # Such as mf.fn.decode_image, with no parentheses.
        if callable(fn):
            own = kind(fn, self, options)
            return own.build(), Inherited([*callbacks, own], own.text_after(text))
        if options != _functions.CallOptions(
            options.field, None, options.parallel_calls
        ):
            raise TypeError(
                "`pure`, `seed`, `variable_length` and `output` are for your own "
                "functions"
            )
        # What a built-in function makes of text, as read_file does, is bytes.
        if kind is _functions.Map:
            is_all_text = text == self.element_spec.keys()
            takes_all = options.field == "*" or (is_all_text and not options.field)
            text = set() if takes_all else text - {options.field}
        return fn, Inherited(callbacks, text)

    def _add_stage(self, name: str, arguments: object) -> Dataset:
        inherited = Inherited()
        inherited.add(self._inherited)
        if isinstance(arguments, Mapping) and name == "rename":
            inherited.text = {arguments.get(each, each) for each in inherited.text}
        elif isinstance(arguments, Mapping) and callable(arguments.get("pipeline")):
            inner = _functions.Inner(arguments["pipeline"], self)
            arguments = {**arguments, "pipeline": inner.build()}
            inherited = Inherited([*inherited.callbacks, inner], inner.text)
        node = to_node(arguments, inherited)
        return Dataset(self._core.add_stage(name, node), inherited)

    def _sample(self, advice: str) -> list[Row]:
        """The first few elements that do not fail, with their strings as bytes."""
        count = SAMPLED_BATCHES if self._core.is_batched else SAMPLED_ROWS
        first = Dataset(self._core.for_spec_inference(), self._inherited).take(count)
        with _callbacks.inferring_spec(self._inherited.callbacks):
            rows = list(first.ignore_errors()._values()) or list(first._values())
        if not rows:
            raise ValueError(f"there is no element to learn a spec from; {advice}")
        return [dict(zip(self.element_spec, row, strict=False)) for row in rows]
