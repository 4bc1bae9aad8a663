"""The plots and the tables of the metrics' own results, over all rows."""

from collections.abc import Iterator, Sequence

from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.metrics.regression.errors import MeanError
from streameval.report.known import Known
from streameval.report.plots.catalogue import distinct, pictures_of
from streameval.report.plots.heat_map import row_shares_picture
from streameval.report.plots.style import Hints, Picture
from streameval.report.sections.base import MAX_TABLE_ROWS, Section
from streameval.results.notes import refusal_as_warning
from streameval.results.reading import Reading
from streameval.results.tables import numbers_table, result_tables


def plots_section(metrics: Sequence[Reading], known: Known, hints: Hints) -> Section:
    """Draw what has a picture. Any metric on labels has a confusion matrix."""
    pictures = distinct(_pictures(metrics, known, hints))
    intro = ""
    if any(picture.kind == "residuals" for picture in pictures):
        intro = "A residual is actual − predicted, so it is positive where the model is too low."
        if any(known.each(MeanError)):
            intro += " The mean error is predicted − actual, and has the opposite sign."
    return Section("Plots", pictures, intro=intro)


def _pictures(metrics: Sequence[Reading], known: Known, hints: Hints) -> Iterator[Picture]:
    if table := known.table:
        yield row_shares_picture(table, list(map(known.class_name, table.labels)))
    for metric in metrics:
        source = metric.source
        with refusal_as_warning(source):
            is_plain = isinstance(source, ConfusionMatrix) and not source.normalize
            if not (is_plain and not source.labels and source._table(metric.states) is table):
                own = hints if metric in known.metrics else hints._replace(marks=())
                yield from pictures_of([metric], own)


def details_section(metrics: Sequence[Reading]) -> Section:
    """Tabulate the results that are more than one number."""
    tables = [numbers_table(metrics, MAX_TABLE_ROWS), *result_tables(metrics, MAX_TABLE_ROWS)]
    return Section("Details", tables=[table for table in tables if table.rows])
