"""The contract that every metric, suite and wrapper keeps."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

from streameval.configuration import Configured, describe, difference, rebuild
from streameval.errors import FormatError, InputError, MergeError
from streameval.feeding.contents import Contents
from streameval.feeding.device.dynamo import untraced
from streameval.feeding.follower import LOST
from streameval.feeding.holder import Holder
from streameval.feeding.store import Store
from streameval.inputs import parameters
from streameval.inputs.arguments import Keywords
from streameval.locks import new_lock
from streameval.results.reading import Division, Reading
from streameval.results.rows import as_flat_dict, as_rows
from streameval.results.tables import notebook_html
from streameval.results.text import counted
from streameval.states.bundle import Bundle
from streameval.storage import container, fields, files
from streameval.storage.about import NOTHING, About, each_key_once

R_co = TypeVar("R_co", covariant=True)
A = TypeVar("A", bound="Accumulator[Any]")
T = TypeVar("T")

_MERGING_KEYS = new_lock()  # or two threads could each find a key new


@untraced
class Accumulator(Holder, Configured, Generic[R_co]):
    """Something that takes rows, merges with its like, and gives a result.

    However the rows are split over calls, threads, processes or machines, the result
    is the same. A call that is refused changes nothing.
    """

    _division: ClassVar[Division] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        untraced(cls)

    @abstractmethod
    def _compute(self, states: Bundle) -> R_co:
        """Return the result for these states, which need not be this accumulator's own."""

    @abstractmethod
    def _count(self, states: Bundle) -> int:
        """Return how many rows the states hold."""

    def _reader(self, states: Bundle) -> Callable[[], R_co]:
        """Return a function for the result of stand-ins, however far they step meanwhile."""
        return lambda: self._compute(states)

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        """Return `read(metric, its states)` of each metric inside, shaped like the result."""
        return read(self, states)

    def _children(self) -> Mapping[str, "Accumulator[Any]"]:
        """Return a suite's members, or what a wrapper wraps under the name ""."""
        return {}

    def _pieces(self, states: Bundle) -> Iterable[Bundle]:
        """Return states for the children, which together hold each row once."""
        return [states]

    def _states_of(self, child: str, piece: Bundle) -> Bundle:
        """Return those of a piece's states that one child reads."""
        return piece

    def _slices(self, states: Bundle) -> Iterable[tuple[Any, Bundle]]:
        """Return the child's states in each group or window, in order."""
        return []

    # Keyword-only parameters with defaults would add a fifth to the cost of a single row.
    def update(self, y_true: Any = None, y_pred: Any = None, **keywords: Unpack[Keywords]) -> Self:
        """Take one row or a batch, and return self.

        Parameters
        ----------
        y_true, y_pred : scalar or array-like
            The truth, and the predicted values, labels or scores. For `Compare`, the predictions
            and the scores are {model: its own}.
        y_score : scalar or array-like, optional
            Scores, for when `y_pred` holds labels.
        sample_weight : scalar or array-like, optional
            One non-negative weight a row.
        X, labels : array-like, optional
            For metrics on features: the features, and each row's cluster in place of `y_pred`.
        group, time, unit, id : optional
            For `GroupBy`, for `Windowed`, for `ByUnit` and for `WorstRows`.

        Raises
        ------
        InputError
            If any row is bad, or nothing reads an argument. No row is then taken.
        """
        if not self._inlet.offer(y_true, y_pred, keywords):
            self._own_store().update(y_true, y_pred, keywords)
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
                store.reset(_combined(parts), about)
            elif parts[1:]:
                store.merge(_combined(parts[1:]), about)
            else:
                store.about = about
        return self

    def result(self) -> R_co:
        """Return the result for the rows so far. It changes nothing."""
        found: R_co = self._inlet.follow()
        if found is not LOST:
            return found
        with self._store.lock:
            lane = None if self._locate else self._store.lane_to_follow()
            found = self._read(self._compute)
            if self._voice_doubts() and lane:
                self._store.start_following(lane, self._reader)
            return found

    def score(self, y_true: Any = None, y_pred: Any = None, **keywords: Unpack[Keywords]) -> R_co:
        """Return the result for these rows alone, given as to `update`. It changes nothing."""
        return self.fresh().update(y_true, y_pred, **keywords).result()

    @property
    def count(self) -> int:
        """The number of rows that the accumulator holds."""
        return self._read(self._count)

    @property
    def skipped(self) -> int:
        """The number of rows left out by `ignore_label=` and `missing="skip"`."""
        return self._skipped()

    def to_rows(
        self, level: float | None = None, *, key_columns: bool = False
    ) -> list[dict[str, Any]]:
        """Return the result as records with the keys group, window, metric, value and count.

        Given a `level`, each also has the ends of its confidence interval as low and high.
        They are NaN where there is none. The field doubt says why they cannot be trusted, or is
        empty. With `key_columns`, group gives way to a field for each column of the key, under
        its name, or else as group_0, group_1 and so on.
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
        store.reset(saved._snapshot(), saved._about)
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
        rows = counted(count, "row") + (f", {skipped:,} skipped" if skipped else "")
        return f"<{self._signature()}: {rows}>"

    def _repr_html_(self) -> str:
        summary = repr(self)[1:-1]
        return self._read(lambda states: notebook_html(Reading(self, [states], True), summary))

    @abstractmethod
    def _signature(self) -> str:
        """Return the constructor call that makes an empty one of these."""

    def _rows_given(self) -> int:
        return self.count + self.skipped

    def _key_columns(self) -> tuple[str, ...] | None:
        """Return the names of the group key's columns, if there are groups and they have any."""
        grouped = Reading(self, []).wrappers("groups")
        return next(filter(None, (self._view(each).names for each in grouped)), None)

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
