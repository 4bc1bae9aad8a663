"""The columns of a log with a candidate a line, in which `query=` says which lines make a row."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.inputs.arguments import CHUNK_ROWS
from streameval.inputs.candidates import is_listed
from streameval.inputs.needs import Need, Role
from streameval.messages import keyword, remedy
from streameval.sources.columns import ColumnChoice, Field


class LineChoice(ColumnChoice):
    """A choice with the query's id, in which the `listed` fields have a value a candidate."""

    def __init__(
        self,
        metric: Accumulator[Any],
        named: Mapping[str, Any],
        time_unit: str,
        query: list[Hashable],
    ) -> None:
        if Need.CANDIDATES not in metric._layout.needs:
            problem = "nothing here reads " + keyword("query=")
            raise InputError(problem + "; it is for retrieval metrics, such as NDCG")
        if metric._layout.is_ordered:
            problem = "Rolling needs rows in order, and those of " + keyword("query=")
            raise InputError(problem + " have none" + remedy("use Windowed"))
        super().__init__(metric, named, time_unit)
        for argument, fields in self._fields.items():
            if is_listed(argument) and len(fields) > 1:
                column = keyword(argument.partition(":")[0] + "=")
                raise InputError("a line is one candidate, so " + column + " names one column")
        self.query = self._fields["query"] = [Field(name, Role.KEY) for name in query]
        self.listed = {field for field, argument in self.fields.items() if is_listed(argument)}
        self.fields |= dict.fromkeys(self.query, "query")
        self.names = list(dict.fromkeys([*self.names, *query]))
        self.batch_rows = CHUNK_ROWS

    def subject_of(self, field: Field) -> str:
        """Return the name for a field's values that `in_columns` turns into its column."""
        argument, fields = next(each for each in self._fields.items() if field in each[1])
        return f"{argument}:{fields.index(field)}" if fields[1:] else argument

    def arguments(self, column: Callable[[Field], Any]) -> dict[str, Any]:
        return {name: each for name, each in super().arguments(column).items() if name != "query"}
