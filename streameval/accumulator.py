"""The contract that every metric, suite and wrapper keeps."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

from streameval.configuration import Configured, describe, difference, rebuild
from streameval.errors import FormatError, InputError, MergeError, StreamEvalError, warn
from streameval.feeding.contents import Contents
from streameval.feeding.device.dynamo import untraced
from streameval.feeding.lanes import CAPACITY, PAIR, RowLane
from streameval.feeding.store import Store
from streameval.inputs import parameters
from streameval.inputs.arguments import Keywords, add_keywords
from streameval.inputs.form import Form, part_of
from streameval.inputs.needs import RowOptions
from streameval.results.reading import Division, Reading
from streameval.results.rows import as_flat_dict, as_rows
from streameval.results.tables import notebook_html
from streameval.states.base import Spec
from streameval.states.bundle import Bundle, Layout
from streameval.storage import container, fields, files
from streameval.storage.about import NOTHING, About, each_key_once

R_co = TypeVar("R_co", covariant=True)
A = TypeVar("A", bound="Accumulator[Any]")
T = TypeVar("T")

_MERGING_KEYS = threading.RLock()  # or two threads could each find a key new
_CLOSED_LANE = RowLane(PAIR)


@untraced
class Accumulator(Configured, Generic[R_co]):
    """Something that takes rows, merges with its like, and gives a result.

    However the rows are split over calls, threads, processes or machines, the result
    is the same. A call that is refused changes nothing.
    """

    _division: ClassVar[Division] = None
    _layout: Layout
    _options: RowOptions
    _store: Store
    _lane: RowLane
    # A read-only part of another accumulator shares its store, and finds its states there.
    _locate: Callable[[Bundle], Bundle] | None
    _trusted_form: Form | None = None  # forms are replaced, never changed

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        untraced(cls)

    def _declare(self, specs: Iterable[Spec[Any]], options: RowOptions) -> None:
        """Finish construction. Metrics are frozen, hence the way attributes are set."""
        object.__setattr__(self, "_layout", Layout.of(specs))
        object.__setattr__(self, "_options", options)
        self._attach(Store(self._layout, options))

    @abstractmethod
    def _compute(self, states: Bundle) -> R_co:
        """Return the result for these states, which need not be this accumulator's own."""

    @abstractmethod
    def _count(self, states: Bundle) -> int:
        """Return how many rows the states hold."""

    def _reader(self, states: Bundle) -> Callable[[], R_co]:
        """Return a function for the result of these states, or of stand-ins as they change."""
        return lambda: self._compute(states)

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        """Yield warnings about all the rows, and None if more rows of this form may bring one."""
        return ()

    def _voice_doubts(self) -> bool:
        """Warn, once however many groups there are. Tell whether there is no doubt to watch."""
        with self._store.lock:
            form = self._store.contents().form
            if form is self._trusted_form:
                return True
            doubts = dict.fromkeys(self._doubts(form, lambda: self._read(lambda states: [states])))
            if not doubts:
                object.__setattr__(self, "_trusted_form", form)
        for doubt in filter(None, doubts):
            warn(doubt)
        return not doubts

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        """Return `read(metric, its states)` of each metric inside, shaped like the result."""
        return read(self, states)

    def _children(self) -> Mapping[str, "Accumulator[Any]"]:
        """Return a suite's members, or what a wrapper wraps under the name ""."""
        return {}

    def _pieces(self, states: Bundle) -> Iterable[Bundle]:
        """Return states for the children, which together hold each row once."""
        return [states]

    def _slices(self, states: Bundle) -> Iterable[tuple[Any, Bundle]]:
        """Return the child's states in each group or window, in order."""
        return []

    # Keyword-only parameters with defaults would add a fifth to the cost of a single row.
    def update(self, y_true: Any = None, y_pred: Any = None, **keywords: Unpack[Keywords]) -> Self:
        """Take one row or a batch, and return self.

        Parameters
        ----------
        y_true, y_pred : scalar or array-like
            The truth, and the predicted values, labels or scores.
        y_score : scalar or array-like, optional
            Scores, for when `y_pred` holds labels.
        sample_weight : scalar or array-like, optional
            One non-negative weight a row.
        X, labels : array-like, optional
            For metrics on features: the features, and each row's cluster in place of `y_pred`.
        group, time : optional
            For `GroupBy` and for `Windowed`.

        Raises
        ------
        InputError
            If any row is bad, or nothing reads an argument. No row is then taken.
        """
        # RowLane.offer, inlined for the same reason.
        lane = self._lane
        first, second = lane.first, lane.second
        if (
            type(y_true) is first.usual_type
            and type(y_pred) is second.usual_type
            and not keywords
            and (
                first.low <= y_true <= first.high if first.known is None else y_true in first.known
            )
            and (
                second.low <= y_pred <= second.high
                if second.known is None
                else y_pred in second.known
            )
        ):
            waiting = lane.waiting
            waiting += (y_true, y_pred)
            if len(waiting) >= CAPACITY:
                self._store.contents()
            return self
        batches = self._store.lanes.pair_batches
        if (
            type(y_true) is type(y_pred) is batches.usual_type
            and not (keywords or self._locate)
            and batches.offer_usual(y_true, y_pred)
        ):
            return self
        given = {} if y_true is None else {"y_true": y_true}
        if y_pred is not None:
            given["y_pred"] = y_pred
        if keywords:
            add_keywords(given, keywords, self._layout.needs)
        self._own_store().update(given)
        return self

    def merge(self, *others: "Accumulator[Any]") -> Self:
        """Take the rows of accumulators of the same configuration, and return self.

        The others stay as they are. Rows that were saved under a key count once.

        Raises
        ------
        MergeError
            If a configuration or the form of the input differs. Nothing is then merged.
        """
        store = self._own_store()
        for other in others:
            self._check_mergeable(other)
        if all(other._about is NOTHING for other in others):
            if others:
                store.merge(_combined(others))
            return self
        with _MERGING_KEYS:
            about, parts = each_key_once(list[Accumulator[Any]]((self, *others)))
            if parts[0] is not self:  # another holds all that this one does
                store.reset(_combined(parts))
            elif parts[1:]:
                store.merge(_combined(parts[1:]))
            store.about = about
        return self

    def result(self) -> R_co:
        """Return the result for the rows so far. It changes nothing."""
        found = self._read(self._compute)
        self._voice_doubts()
        return found

    @property
    def count(self) -> int:
        """The number of rows that the accumulator holds."""
        return self._read(self._count)

    @property
    def skipped(self) -> int:
        """The number of rows left out by `ignore_label=` and `missing="skip"`."""
        return self._store.contents().skipped if self._shares_skipped() else 0

    def to_rows(
        self, level: float | None = None, *, key_columns: bool = False
    ) -> list[dict[str, Any]]:
        """Return the result as records with the keys group, window, metric, value and count.

        Given a `level`, each also has the ends of its confidence interval as low and high.
        They are NaN where there is none. With `key_columns`, group gives way to a field for
        each column of the key, under its name, or else as group_0, group_1 and so on.
        """
        level = None if level is None else parameters.level(level)
        self._voice_doubts()
        names = (self._key_columns() or ()) if parameters.flag("key_columns", key_columns) else None
        return self._read(lambda states: as_rows(Reading(self, [states]), level, names))

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """Return the numbers of `to_rows` by names that MLflow and TensorBoard accept.

        After `prefix` come the metric, its class or output, the group and the window,
        parted by slashes, as in "val/recall/cat/de".
        """
        if not isinstance(prefix, str):
            raise InputError(f'prefix must be text, such as "val/", not {prefix!r}')
        self._voice_doubts()
        return self._read(lambda states: as_flat_dict(Reading(self, [states]), prefix))

    def reset(self) -> Self:
        """Forget every row, and return self."""
        self._own_store().reset()
        self._store.about = NOTHING
        return self

    def fresh(self) -> Self:
        """Return an empty accumulator of the same configuration."""
        return self._with(Store(self._layout, self._options))

    def copy(self) -> Self:
        """Return an independent accumulator with the same rows."""
        return self._holding(self._snapshot())._described(self._about)

    def to_bytes(self) -> bytes:
        """Return the configuration and the state, for `from_bytes`."""
        return container.encode(
            {"accumulator": describe(self, bare=True), **self._snapshot().dump()}
        )

    def _file_bytes(self) -> bytes:
        """Return the same, with what only describes it."""
        about = {} if self._about == NOTHING else {"about": self._about.dump()}
        contents = self._for_checkpoint()._snapshot().dump()
        return container.encode({"accumulator": describe(self), **contents, **about})

    def save(self, path: files.Place) -> None:
        """Write a file for `load`: atomically to a path, or to a binary file object.

        It holds `to_bytes()`, the names of the group columns, and whatever the files that were
        loaded and merged said of themselves, such as their keys.
        """
        files.write_state(path, self._file_bytes())

    def state_dict(self) -> dict[str, bytes]:
        """Return the state for a checkpoint. The default `torch.load` accepts it."""
        return {"streameval": self._for_checkpoint().to_bytes()}

    def load_state_dict(self, state: Mapping[str, Any]) -> Self:
        """Replace the rows by those of a `state_dict()` of this configuration, and return self."""
        store = self._own_store()
        saved = restored(fields.field(dict(state), "streameval", bytes), {})
        if found := difference(self, saved):
            raise FormatError(f"the state has another configuration: {found}")
        store.reset(saved._snapshot())
        store.about = saved._about
        return self

    def __add__(self, other: "Accumulator[Any]") -> Self:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """Let `sum(shards)` start from 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if difference(self, other) or self.skipped != other.skipped:
            return False
        mine, theirs = (container.encode(side._snapshot().states.dump()) for side in (self, other))
        return mine == theirs

    __hash__ = None  # type: ignore[assignment]

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy()

    def __getstate__(self) -> tuple[bytes, dict[str, type]]:
        # The classes travel too, so that a worker finds a user's own metric.
        classes: dict[str, type] = {}
        describe(self, classes)
        return self._file_bytes(), classes

    def __setstate__(self, state: tuple[bytes, dict[str, type]]) -> None:
        vars(self).update(vars(restored(*state)))

    def __repr__(self) -> str:
        count, skipped = self.count, self.skipped
        rows = f"{count:,} row{'s' * (count != 1)}" + (f", {skipped:,} skipped" if skipped else "")
        return f"<{self._signature()}: {rows}>"

    def _repr_html_(self) -> str:
        summary = repr(self)[1:-1]
        return self._read(lambda states: notebook_html(Reading(self, [states], True), summary))

    @abstractmethod
    def _signature(self) -> str:
        """Return the constructor call that makes an empty one of these."""

    def _attach(self, store: Store, locate: Callable[[Bundle], Bundle] | None = None) -> None:
        object.__setattr__(self, "_store", store)
        object.__setattr__(self, "_locate", locate)
        object.__setattr__(self, "_lane", _CLOSED_LANE if locate else store.lanes.pair)

    def _with(self, store: Store, locate: Callable[[Bundle], Bundle] | None = None) -> Self:
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            object.__setattr__(twin, name, value)
        twin._attach(store, locate)
        return twin

    def _for_checkpoint(self) -> Self:
        """Return these rows for saving, which a bad update with CUDA tensors must not prevent."""
        return self._with(self._store.for_checkpoint(), self._locate)

    def _holding(self, contents: Contents) -> Self:
        """Return one of this configuration that owns these contents."""
        contents.form = part_of(contents.form, self._layout.needs)
        return self._with(Store(self._layout, self._options, contents))

    def _showing(self, states: Bundle) -> Self:
        """Return one of this configuration that reads these states, and must not change."""
        return self._holding(Contents(states.select(self._layout)))

    def _view(self, part: A, step: Callable[[Bundle], Bundle] | None = None) -> A:
        """Return `part` as a live, read-only view of these states, or of those `step` finds."""
        outer = self._locate or _same_states
        if step is None:
            return part._with(self._store, outer)
        return part._with(self._store, lambda states: step(outer(states)))

    @property
    def _about(self) -> About:
        """What saved files said of the rows. It is not true of a part of them."""
        return NOTHING if self._locate else self._store.about

    def _described(self, about: About) -> Self:
        self._own_store().about = about
        return self

    def _rows_given(self) -> int:
        return self.count + self.skipped

    def _key_columns(self) -> tuple[str, ...] | None:
        """Return the names of the group key's columns, if there are groups and they have any."""
        grouped = Reading(self, []).wrappers("groups")
        return next(filter(None, (self._view(each).names for each in grouped)), None)

    def _shares_skipped(self) -> bool:
        """Rows are left out before they have a group, so a single group counts none."""
        return self._locate in (None, _same_states)

    def _own_store(self) -> Store:
        if self._locate:
            raise StreamEvalError(
                "this is a read-only part of a suite or wrapper; change the whole, or use copy()"
            )
        return self._store

    def _read(self, reader: Callable[[Bundle], T]) -> T:
        """Call `reader` on this accumulator's up-to-date states, under the lock."""
        with self._store.lock:
            states = self._store.contents().states
            return reader(self._locate(states) if self._locate else states)

    def _detach(self, part: A, states: Bundle) -> A:
        """Return `part` as the owner of states taken from this accumulator. Hold the lock."""
        return part._holding(Contents(states, self._store.contents().form, self.skipped))

    def _snapshot(self) -> Contents:
        with self._store.lock:
            form = part_of(self._store.contents().form, self._layout.needs)
            return Contents(self._read(self._layout.copy), form, self.skipped)

    def _check_mergeable(self, other: object) -> None:
        if not isinstance(other, Accumulator):
            hint = "; for several, use merge(*shards)" if isinstance(other, Iterable) else ""
            raise MergeError(f"cannot merge a {type(other).__name__} into an accumulator{hint}")
        if self._layout.is_ordered:
            raise MergeError(
                "Rolling cannot merge, because shards share no order of rows; use Windowed"
            )
        if found := difference(self, other):
            raise MergeError(f"the configurations differ: {found}")


def _same_states(states: Bundle) -> Bundle:
    return states


def _combined(parts: Sequence[Accumulator[Any]]) -> Contents:
    combined = parts[0]._snapshot()
    for part in parts[1:]:
        combined.absorb(part._snapshot(), MergeError)
    return combined


def restored(data: bytes, classes: Mapping[str, type]) -> Accumulator[Any]:
    """Rebuild an accumulator, looking for its kinds in `classes` before the registry."""
    tree = container.decode(data)
    template: Accumulator[Any] = rebuild(fields.field(tree, "accumulator", dict), classes)
    fields.require(isinstance(template, Accumulator), "it holds no accumulator")
    about = About.load(tree["about"]) if "about" in tree else NOTHING
    try:
        return template._holding(Contents.load(tree, template._layout))._described(about)
    except InputError as error:
        raise FormatError(f"the state is inconsistent: {error}") from None
