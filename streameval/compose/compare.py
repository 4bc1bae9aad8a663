"""Several models on the same rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from streameval.accumulator import A, T
from streameval.compose.joint import joint_twin
from streameval.compose.wrapper import Wrapper, Wraps, template_of
from streameval.errors import InputError, warn, warning_once
from streameval.inputs import parameters
from streameval.messages import keyword, remedy
from streameval.results.changes import Change, Difference
from streameval.results.names import number_name, parse_name
from streameval.results.reading import Reading
from streameval.states.bundle import Bundle
from streameval.states.of_model import of_model, reads_predictions

MAX_MODELS = 1000


class Compare(Wrapper[A, dict[str, Any]], kind="streameval.Compare"):
    """Several models on the same rows. The result is {model: result}.

    `y_pred` and `y_score` map each model's name to its predictions. A row that is left out for
    one model is left out for all, so that `difference` can pair them.

    Parameters
    ----------
    metric : Accumulator
        Any metric, suite or wrapper. Only its configuration is taken.
    models : sequence of str
        Two or more names. The first is the baseline.

    Examples
    --------
    >>> truth = np.arange(1000) % 2
    >>> guesses = {"old": truth ^ (np.arange(1000) < 200), "new": truth ^ (np.arange(1000) < 180)}
    >>> duel = Compare(Accuracy(), models=["old", "new"]).update(truth, guesses)
    >>> duel.result()
    {'old': 0.8, 'new': 0.82}
    >>> [round(number, 3) for number in duel.difference("new")]
    [0.02, 0.011, 0.029, 0.0]
    """

    _division = "models"

    def __init__(self, metric: A, models: Sequence[str]) -> None:
        self._inner = inner = template_of(metric, "Compare")
        self._models = _checked(models)
        if inner._layout.models:
            raise InputError(
                "Compare cannot contain another" + remedy("list all the models in one")
            )
        if not reads_predictions(inner._layout.needs):
            raise InputError(f"{inner._signature()} reads no prediction, so models cannot differ")
        self._specs = {
            model: [of_model(spec, model) for spec in inner._layout.specs] for model in self._models
        }
        self._joint = joint_twin(inner, self._models)
        own = (spec for specs in self._specs.values() for spec in specs)
        self._declare([*own, *self._joint._layout.specs], inner._options)

    @property
    def models(self) -> tuple[str, ...]:
        """The models' names. The first is the baseline."""
        return self._models

    if TYPE_CHECKING:

        def result(self: Wraps[T]) -> dict[str, T]: ...

    def __getitem__(self, model: str) -> A:
        """Return one model as a live, read-only accumulator. `copy()` detaches it."""
        if model not in self._specs:
            raise KeyError(f"{model!r} is not among the models {list(self._models)}")
        return self._view(self._inner, partial(self._states_of, model), has_all_rows=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def difference(self, model: str, name: str | None = None, level: float = 0.95) -> Any:
        """Return a model's result less the baseline's, with an interval and a p-value.

        Parameters
        ----------
        model : str
            Any model but the first.
        name : str, optional
            A member of the suite, or one of its numbers, as in "recall[cat]". A lone metric needs
            no name.
        level : float
            Of the confidence interval.

        Returns
        -------
        Difference or dict
            `value, low, high, p_value`. A per-class metric gives {label: difference}, a `GroupBy`
            inside {group: ...}, and a window inside the difference in its newest window. Where
            either result is undefined, the last three are NaN. A `MetricWarning` says when the
            interval cannot be trusted.

        Raises
        ------
        InputError
            If the metric has no interval, or a weight was fractional. `ByUnit` gives one then.
        """
        level, (baseline, *challengers) = parameters.level(level), self._models
        if model not in challengers:
            problem = "is the baseline" if model == baseline else "is no model here"
            raise InputError(f"{model!r} {problem}" + remedy(f"name one of {challengers}"))
        self._voice_doubts()
        names = [each.name for each in Reading(self._inner, []).metrics()]
        if name is None and len(names) == 1:
            name = names[0]
        if not (found := isinstance(name, str) and parse_name(name, names)):
            problem = (
                "there are several metrics" if name is None else f"there is no metric {name!r}"
            )
            raise InputError(problem + remedy(f"name one of {names}"))

        def read(states: Bundle) -> Any:
            reading = Reading(self, [states]).children[model]
            return warning_once(lambda: _differences(reading, *found, level))

        return self._read(read)

    def _states_of(self, child: str, states: Bundle) -> Bundle:
        return Bundle(self._inner._layout, list(map(states.__getitem__, self._specs[child])))

    def _children(self) -> dict[str, A]:
        return dict.fromkeys(self._models, self._inner)

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return {m: self._inner._gather(self._states_of(m, states), read) for m in self._models}

    def _count(self, states: Bundle) -> int:
        return self._inner._count(self._states_of(self._models[0], states))

    def _config(self) -> dict[str, Any]:
        return {"metric": self._inner, "models": self._models}


def _checked(models: Iterable[str]) -> tuple[str, ...]:
    names = (
        () if isinstance(models, str | set | frozenset) else parameters.sequence("models", models)
    )
    are_names = all(isinstance(name, str) and name for name in names)
    if not (are_names and 2 <= len({*names}) == len(names) <= MAX_MODELS):
        problem = f" takes 2 to {MAX_MODELS:,} different names, the baseline first, not {models!r}"
        raise InputError(keyword("models=") + problem)
    return tuple(map(str, names))


def _differences(reading: Reading, metric: str, part: str | None, level: float) -> Any:
    """Return the differences of one metric inside a challenger's reading."""
    member = next(m for m in reading.members() if metric in (e.own_name for e in m.metrics()))
    if member.division == "groups":
        return {key: _differences(each, metric, part, level) for key, each in member.slices()}
    if member.division == "windows":
        newest = [each for _, each in member.slices()] or [member.children[""]]
        return _differences(newest[-1], metric, part, level)
    if isinstance(member.spreads, Exception):
        raise member.spreads
    changes = {change.new.part: change for change in member.differences()}
    if part is not None:
        wanted = number_name(metric, part)
        known = {change.name: change for change in changes.values()}
        if wanted not in known and not member.groups:
            raise InputError(
                f"there is no number {wanted!r}" + remedy(f"name one of {[*known][:40]}")
            )
        changes = {None: known.get(wanted) or member.change(part)}
    found = {own: _told(change, level) for own, change in changes.items()}
    return found.get(None, found)


def _told(change: Change, level: float) -> Difference:
    if change.doubt and change.value:
        warn(f"the interval of the difference in {change.name} cannot be trusted: {change.doubt}")
    return change.difference(level)
