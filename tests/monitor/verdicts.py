"""A rule's verdict on one window's rows, with no store around it."""

import streameval as se
from streameval.metrics.with_interval import keeping_interval
from streameval.monitor.alerts.numbers import measure_of
from streameval.monitor.alerts.verdicts import Threshold
from streameval.monitor.kept import evidence_for
from streameval.results.reading import Reading

MARGIN = se.Monitor.add_alert.__kwdefaults__["margin"]


class Judge:
    def __init__(self, metric, by_unit=False):
        kept = se.ByUnit(metric) if by_unit else keeping_interval(metric)
        self.kept = se.Suite(a=kept, b=evidence_for([metric]))

    def measure(self, *rows, **named):
        metric, evidence = Reading.of(self.kept.fresh().update(*rows, **named)).metrics()
        return measure_of(metric.numbers(only_defined=True)[0], evidence.states)

    def fires(self, side, limit, *rows, **named):
        verdict = Threshold(limit, side, MARGIN).verdict(self.measure(*rows, **named))
        return verdict.cause == "past_limit"
