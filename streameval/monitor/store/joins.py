"""The table of the ids met within label_wait, in order of arrival, with their two halves."""

import json
from abc import abstractmethod
from typing import Literal, NamedTuple, TypeAlias

from streameval.arrays import Ints
from streameval.monitor.store.statements import HIGHEST, Statements

Side: TypeAlias = Literal["prediction", "label"]
Ids: TypeAlias = list[str] | list[int]  # the store compares them as text
FORGOTTEN, WAITING, REPEATED = b"012"


class Found(NamedTuple):
    """The ids of a call that the store has met, in any order.

    An id is FORGOTTEN if it was last touched too long ago, WAITING if it lacks the half that the
    call brings, and else REPEATED. `halves` has, end to end, the other half of each one that is
    waiting and the same half of each that is repeated.
    """

    rows: Ints  # from 0, within the call
    positions: Ints
    states: bytes
    halves: bytes


class Joins(Statements):
    """The part of `Tables` that pairs rows. Each backend writes the busiest three its own way."""

    _listed: tuple[Ids, str] = ([], "[]")

    def _as_json(self, ids: Ids) -> str:
        """The ids that a call looks up are often those that it then adds."""
        if self._listed[0] is not ids:
            self._listed = ids, json.dumps(ids, ensure_ascii=False)
        return self._listed[1]

    @abstractmethod
    def look_up(self, side: Side, ids: Ids, since: int) -> Found:
        """Find ids, which may repeat. Those touched before `since` are forgotten."""

    @abstractmethod
    def add_halves(self, side: Side, ids: Ids, first: int, clock: int, halves: bytes) -> None:
        """Store new ids at the positions from `first` on, each with an equal share of `halves`."""

    @abstractmethod
    def set_halves(self, side: Side, positions: Ints, clock: int | None, halves: bytes) -> None:
        """Give these rows an equal share of `halves` each, and touch them if given a clock."""

    def first_waiting(self, start: int, since: int) -> int | None:
        """Return the first position from `start` on that lacks a half and is not forgotten."""
        row = self._one(
            "SELECT position FROM joins WHERE position >= ? AND touched >= ? "
            "AND (prediction IS NULL OR label IS NULL) ORDER BY position LIMIT 1",
            *(start, since),
        )
        return row[0] if row else None

    def count_waiting(self, first: int, last: int) -> tuple[int, int]:
        """Count the predictions and the labels that are alone in a range of positions."""
        rows, predictions, labels = self._one(
            "SELECT count(*), count(prediction), count(label) FROM joins "
            "WHERE position BETWEEN ? AND ?",
            *(first, last),
        )
        return rows - labels, rows - predictions

    def waiting(self, side: Side, first: int, last: int) -> list[tuple[int, str, bytes]]:
        """Return (position, id, half) for the halves of one side that are alone in a range."""
        query = (
            f"SELECT position, id, {side} FROM joins WHERE position BETWEEN ? AND ? "
            f"AND {other_side(side)} IS NULL ORDER BY position"
        )
        return list(self._run(query, first, last))

    def halves(self, side: Side, positions: Ints) -> dict[int, bytes]:
        """Return one half of those of these rows that have it, by position."""
        among, value = self._among(positions.tolist())
        query = f"SELECT position, {side} FROM joins WHERE position {among} AND {side} IS NOT NULL"
        return dict(self._run(query, value))

    def put_back(self, position: int, new_position: int) -> None:
        """Drop a row's label, and move the row."""
        query = "UPDATE joins SET label = NULL, position = ? WHERE position = ?"
        self._run(query, new_position, position)

    def delete_rows(self, positions: Ints) -> None:
        """Delete the rows at these positions."""
        among, value = self._among(positions.tolist())
        self._run(f"DELETE FROM joins WHERE position {among}", value)

    def delete_forgotten(self, since: int, most: int) -> int | None:
        """Delete leading rows touched before `since`. Return when the first left was touched."""
        stop, touched = self._one(
            "SELECT position, touched FROM joins WHERE touched >= ? "
            "OR position >= (SELECT min(position) FROM joins) + ? ORDER BY position LIMIT 1",
            *(since, most),
        ) or (HIGHEST, None)
        self._run("DELETE FROM joins WHERE position < ?", stop)
        return touched

    def touched_at(self, start: int) -> int | None:
        """Return when the first row from a position on was touched."""
        query = "SELECT touched FROM joins WHERE position >= ? ORDER BY position LIMIT 1"
        row = self._one(query, start)
        return row[0] if row else None


def other_side(side: Side) -> Side:
    """Return the half that this one waits for."""
    return "label" if side == "prediction" else "prediction"
