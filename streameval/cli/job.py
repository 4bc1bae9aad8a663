"""The flags of every command that reads a log: its files, its columns and the metrics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.about import column_facts
from streameval.cli.flags import COLUMNS, METRICS, ROWS, Text, Texts, flag
from streameval.cli.metric_options import parse_suite, parse_value, shared_parameters
from streameval.cli.tasks import Task, suite_options
from streameval.compose.compare import Compare
from streameval.compose.suite import Suite
from streameval.errors import InputError
from streameval.sources import paths
from streameval.sources.columns import listing


@dataclass(frozen=True, kw_only=True)
class Job:
    """One model's predictions in some files, and the metrics to take of them."""

    files: Annotated[
        list[str], typer.Argument(help="Files, folders or patterns; - for standard input.")
    ]
    task: Annotated[Task | None, flag("--task", METRICS, None, "Take its usual metrics.")] = None
    metrics: flags.Metrics = None
    true: Annotated[Texts, flag("--true", COLUMNS, "NAME", "The truth.")] = None
    pred: Annotated[Texts, flag("--pred", COLUMNS, "NAME", "The prediction or cluster.")] = None
    score: Annotated[
        Texts, flag("--score", COLUMNS, "NAME,...", "The score, or one for each class.")
    ] = None
    features: Annotated[
        Texts, flag("--features", COLUMNS, "NAME,...", "For metrics on features.")
    ] = None
    weight: Annotated[Text, flag("--weight", COLUMNS, "NAME", "Each row's weight.")] = None
    query: Annotated[
        Texts, flag("--query", COLUMNS, "NAME,...", "For retrieval: the id of each line's query.")
    ] = None
    join: Annotated[
        Texts, flag("--join", ROWS, "FILES", "A second table, such as the labels. Repeat for more.")
    ] = None
    on: Annotated[Texts, flag("--on", ROWS, "NAME,...", "The id that both tables have.")] = None
    where: Annotated[
        Text, flag("--where", ROWS, "SQL", 'Take the rows that meet it, such as "age > 30".')
    ] = None
    pos_label: flags.PosLabel = None
    threshold: flags.Threshold = None
    classes: flags.Classes = None
    average: Annotated[
        Text, flag("--average", METRICS, "HOW", "Over classes: macro, weighted, none...")
    ] = None
    skip_missing: Annotated[
        bool, flag("--skip-missing", METRICS, None, "Count and leave out incomplete rows.")
    ] = False
    delimiter: flags.Delimiter = None
    decimal: flags.Decimal = "."
    skip_rows: flags.SkipRows = 0
    encoding: flags.Encoding = "utf-8"
    text_labels: flags.TextLabels = False
    escape: flags.Escape = '"'
    row_names: flags.RowNames = False
    sheet: flags.Sheet = None
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Threads; one a core unless given.")
    ] = None

    def __post_init__(self) -> None:
        if self.task is None and not self.metrics:
            raise InputError("choose the metrics with --task or --metric")

    @cached_property
    def paths(self) -> list[str]:
        """The files of the log."""
        return paths.expand(self.files)

    @cached_property
    def _joined(self) -> list[str]:
        return paths.expand(self.join or [])

    @property
    def inputs(self) -> list[str]:
        """Every file that is read, and so must not be written."""
        return self.paths + self._joined

    @property
    def models(self) -> list[str]:
        """The names of the models, if there are several. The first is the baseline."""
        return []

    def paired(self, metric: Accumulator[Any]) -> Accumulator[Any]:
        """Wrap a metric so that it takes the job's models, if it has several."""
        return Compare(metric, self.models) if self.models else metric

    def _predictions(self) -> dict[str, Any]:
        return {"y_pred": self.pred, "y_score": flags.column_names(self.score)}

    def columns(self) -> dict[str, Any]:
        """Return the columns by argument of `se.evaluate`, for those that are given."""
        named = {"y_true": self.true, **self._predictions()}
        named |= {"X": flags.column_names(self.features), "sample_weight": self.weight}
        return {argument: names for argument, names in named.items() if names is not None}

    def options(self) -> dict[str, Any]:
        """Return the other keywords of `se.evaluate`, which say how to read the files."""
        text = flags.text_options(
            *(self.delimiter, self.decimal, self.skip_rows, self.encoding),
            *(self.text_labels, self.escape, self.row_names, self.sheet),
        )
        rows = {"join": self._joined or None, "on": flags.column_names(self.on)}
        rows |= {"query": flags.column_names(self.query)}
        return rows | {"where": self.where, "workers": self.workers, "progress": True} | vars(text)

    def facts(self, **more_columns: Any) -> dict[str, list[str]]:
        """Return what a saved state or a page says of where its rows came from."""
        rows = {"join": self.join or [], "on": self.on or [], "where": [self.where or ""]}
        rows |= {"query": self.query or []}
        facts = {"sources": self.files} | column_facts(self.columns() | more_columns) | rows
        return {name: texts for name, texts in facts.items() if any(texts)}

    def suite(self, average: str | None = None) -> Suite:
        """Return the metrics. `average` is for those of the task, unless --average is given."""
        shared = shared_parameters(
            self.pos_label, self.threshold, self.classes, self.skip_missing, self.text_labels
        )
        if self.average is not None:
            shared["average"] = parse_value(self.average)
        has_threshold = self.threshold is not None
        options = suite_options(
            self.task,
            self.metrics or [],
            labels=bool(self.pred) or has_threshold or self._has_score_a_class or not self.score,
            scores=bool(self.score) or has_threshold,
            truth=bool(self.true),
            features=bool(self.features),
            average=self.average or average,
        )
        return parse_suite(options, shared)

    @property
    def _has_score_a_class(self) -> bool:
        scores = self._predictions()["y_score"]
        of_one_model = next(iter(scores.values())) if isinstance(scores, dict) else scores
        return isinstance(of_one_model, list) or self.classes is not None


@dataclass(frozen=True, kw_only=True)
class ModelsJob(Job):
    """A job in which each repetition of --pred or --score is another model."""

    pred: Annotated[
        Texts,
        flag("--pred", COLUMNS, "MODEL=NAME", "A model's prediction. Repeat it, baseline first."),
    ] = None
    score: Annotated[
        Texts,
        flag("--score", COLUMNS, "MODEL=NAME,...", "A model's score, or one for each class."),
    ] = None

    @cached_property
    def _by_model(self) -> dict[str, dict[str, Any]]:
        preds, scores = models_in("--pred", self.pred), models_in("--score", self.score)
        if preds and scores and max(len(preds), len(scores)) > 1 and list(preds) != list(scores):
            raise InputError(
                f"--pred has the models {listing(list(preds))} and --score has "
                f"{listing(list(scores))}; name the same models in the same order in both, as in "
                "--pred old=a --pred new=b --score old=p --score new=q"
            )
        return {"y_pred": preds, "y_score": scores}

    @property
    def models(self) -> list[str]:
        names = list(self._by_model["y_pred"] or self._by_model["y_score"])
        return names if len(names) > 1 else []

    def _predictions(self) -> dict[str, Any]:
        return {
            argument: (columns or None) if self.models else next(iter(columns.values()), None)
            for argument, columns in self._by_model.items()
        }


def models_in(name: str, options: list[str] | None) -> dict[str, Any]:
    """Read MODEL=COLUMNS. A model with no name goes by its columns."""
    models: dict[str, Any] = {}
    for option in options or ():
        model, equals, columns = option.partition("=")
        model, columns = model.strip(), columns if equals else option
        if not model or not columns:
            raise InputError(f"{name} takes a model and its column, such as new=p2, not {option!r}")
        if model in models:
            raise InputError(
                f"{name} has the model {model!r} twice; give each model a name of its own, and "
                f"list one model's columns with commas"
            )
        models[model] = flags.column_names([columns])
    return models
