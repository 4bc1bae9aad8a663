"""`streameval evaluate` and `streameval compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import say
from streameval.cli.finish import Results, finish
from streameval.cli.flags import COLUMNS, OUTPUT, SEGMENTS, Text, Texts, flag
from streameval.cli.gate import GateFlags
from streameval.cli.job import Job, ModelsJob
from streameval.cli.labels import check_labels, suite_for_labels
from streameval.cli.tasks import with_intervals
from streameval.compose.by_unit import ByUnit
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.time_range import TimeRange
from streameval.compose.windowed import Windowed
from streameval.errors import InputError
from streameval.inputs.needs import PREDICTION
from streameval.report.companions import illustrated
from streameval.report.public import check_rank_by
from streameval.results.reading import Reading
from streameval.sources.evaluate import evaluate as evaluate_source
from streameval.storage.about import About, check_key


@dataclass(frozen=True, kw_only=True)
class Splits:
    """How the rows divide into units, groups and windows."""

    unit: flags.Unit = None
    id: Annotated[Text, flag("--id", COLUMNS, "NAME", "Each row's id, for -m worstrows.")] = None
    by: Annotated[Texts, flag("--by", SEGMENTS, "NAME,...", "Results for each group.")] = None
    max_groups: Annotated[
        int, flag("--max-groups", SEGMENTS, "N", "Refuse more groups than this.", min=1)
    ] = 100_000
    time: Annotated[Text, flag("--time", SEGMENTS, "NAME", "The column of times.")] = None
    window: Annotated[
        Text, flag("--window", SEGMENTS, "LENGTH", "Results for each window, such as 7d or 1mo.")
    ] = None
    every: Annotated[
        Text, flag("--every", SEGMENTS, "LENGTH", "Slide the window by this much.")
    ] = None
    timezone: flags.Timezone = None
    origin: flags.Origin = None
    time_unit: flags.TimeUnit = "s"

    def __post_init__(self) -> None:
        is_stray = not self.window and (self.every or self.timezone or self.origin)
        if (self.time is None) != (self.window is None) or is_stray:
            raise InputError("windows need both --time and --window, such as --time at --window 1d")

    def columns(self) -> dict[str, Any]:
        """Return the columns by argument of `se.evaluate`."""
        keys = {"group": flags.column_names(self.by), "unit": flags.column_names(self.unit)}
        return keys | {"id": self.id, "time": self.time}

    def around(self, metric: Accumulator[Any], job: Job) -> Accumulator[Any]:
        """Wrap a metric in the units, the job's models, the groups and the windows."""
        metric = job.paired(ByUnit(metric) if self.unit else metric)
        if groups := flags.column_names(self.by):
            is_repeated = isinstance(groups, list) and len({*groups}) < len(groups)
            metric = GroupBy(metric, self.max_groups, names=None if is_repeated else groups)
        if not self.window:
            return metric
        calendar = {"timezone": self.timezone, "origin": self.origin}
        return Windowed(metric, self.window, self.every, None, **calendar)


@dataclass(frozen=True, kw_only=True)
class Saving:
    """Where the state goes."""

    save: Annotated[
        Path | None, flag("--save", OUTPUT, "PATH", "Save the state, for merge and show.")
    ] = None
    key: Annotated[
        Text, flag("--key", OUTPUT, "KEY", "Name the saved rows, so that merge takes them once.")
    ] = None
    save_intervals: Annotated[
        bool,
        flag("--save-intervals", OUTPUT, None, "Also save what the intervals of errors need."),
    ] = False

    def __post_init__(self) -> None:
        if self.save_intervals and not self.save:
            raise InputError("--save-intervals adds to a saved state, so it needs --save")
        if self.key is not None:
            check_key(self.key)
            if not self.save:
                raise InputError("--key names the rows of a saved state, so it needs --save")


@flags.spread
def evaluate(
    job: Job,
    splits: Splits,
    output: Results,
    saving: Saving,
    gates: GateFlags,
    intervals: flags.Intervals = False,
    refine: flags.Refine = False,
) -> None:
    """Evaluate predictions in Parquet, CSV, TSV, JSON Lines or Excel files."""
    run(job, splits, output, saving, gates, intervals or bool(splits.unit), refine)


@flags.spread
def compare(
    job: ModelsJob,
    splits: Splits,
    output: Results,
    saving: Saving,
    gates: GateFlags,
    intervals: Annotated[
        bool, flag("--intervals", OUTPUT, None, "Also print each model's own interval.")
    ] = False,
    refine: flags.Refine = False,
) -> None:
    """Tell whether models beat the first on the same rows. Conditions are on the difference."""
    if not job.models:
        raise InputError(
            "compare needs two models or more; repeat --score or --pred with the baseline first, "
            "as in --score old=p1 --score new=p2"
        )
    run(job, splits, output, saving, gates, intervals, refine=refine)


def run(
    job: Job,
    splits: Splits,
    output: Results,
    saving: Saving,
    gates: GateFlags,
    intervals: bool = False,
    refine: bool = False,
) -> None:
    """Read the job's rows once, then save, print and judge the results."""
    suite, save = job.suite(), saving.save
    gate = gates.gate(splits.around(suite, job))
    check_rank_by(splits.around(suite, job), output.rank_by)
    flags.check_output(save, job.inputs + gates.inputs)
    output.check(job.inputs + gates.inputs)
    if save and output.html and save.resolve() == output.html.resolve():
        raise InputError("--save and --html name the same file")

    def wrapped(suite: Suite) -> Accumulator[Any]:
        return splits.around(suite, job)

    def with_extras(suite: Suite) -> Suite:
        """The page and the intervals have states of their own, which --save leaves out."""
        fuller = suite if splits.unit else with_intervals(suite)  # units need no more sums
        saved = fuller if saving.save_intervals else suite
        printed = fuller if intervals or gate.with_intervals else suite
        page = illustrated(suite, wrapped) if output.html and job.task else wrapped(printed)
        times = {"times": TimeRange(suite)} if splits.window and (save or output.html) else {}
        return Suite(saved=wrapped(saved), printed=wrapped(printed), page=page, **times)

    def read(template: Suite) -> Suite:
        named = job.columns() | splits.columns() | job.options()
        return evaluate_source(
            job.paths, template, **named, time_unit=splits.time_unit, refine=refine
        )

    filled = read(with_extras(suite))
    reads_predictions = suite._layout.needs & PREDICTION
    if job.pred and job.score and job.threshold is not None and not reads_predictions:
        say("warning: with --threshold the predictions come from --score, and --pred is not read")
    reading = Reading.of(filled["printed"])
    if (macro := suite_for_labels(job, reading)) is not None:
        averaged = with_extras(macro)
        has_own_edges = refine and filled._layout != averaged._layout
        filled = read(averaged) if has_own_edges else averaged._holding(filled._snapshot())
        reading = Reading.of(filled["printed"])
    facts = {"title": [output.title] if output.title else []} | job.facts(**splits.columns())
    time_range = filled["times"].result() if "times" in list(filled) else None
    about = About.of(filled._rows_given(), facts, time_range, saving.key)
    if save:
        filled["saved"].copy()._described(about).save(save)
    check_labels(job, reading)
    if not reading.count:
        say("warning: there are no rows to evaluate")
    page = filled["page"].copy()._described(about) if output.html else None
    finish(reading, output, intervals, gate, page)
