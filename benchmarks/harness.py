"""Timing, and one line of output for each target."""

import math
import operator
import statistics
import time

RELATIONS = {">=": operator.ge, "<=": operator.le}


def race(*contestants, seconds=1.5, clock=time.perf_counter):
    """Return each function's best time. They take turns, so a noisy moment hits all alike."""
    best = [math.inf] * len(contestants)
    spent = [0.0] * len(contestants)
    for turn in range(30):
        for place, run in enumerate(contestants):
            if turn < 2 or spent[place] < seconds:
                start = clock()
                run()
                taken = clock() - start
                best[place] = min(best[place], taken)
                spent[place] += taken if turn else 0.0  # the first turn may compile
    return best


def duration(seconds):
    unit, size = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= s
    )
    return f"{seconds / (size or 1e-9):.3g} {unit}"


def report(work, figure, relation, target, unit="×", detail=""):
    """Print a row. With None for a target, the figure stands only for comparison."""
    goal = verdict = ""
    if target is not None:
        goal = f"{relation} {target:g}{unit}"
        verdict = "met" if RELATIONS[relation](figure, target) else "MISSED"
    print(f"| {work} | {figure:.3g}{unit} | {goal} | {verdict} | {detail} |", flush=True)


def _times(ours, theirs, floor):
    beside_floor = f"; {ours / floor:.1f}× the floor" if floor else ""
    return f"{duration(ours)} against {duration(theirs)}{beside_floor}"


def faster(work, ours, peer, theirs, target, floor=None):
    """Report how many times as fast as the peer we are."""
    detail = _times(ours, theirs, floor)
    report(f"{work}: speed over {peer}", theirs / ours, ">=", target, detail=detail)


def within(work, ours, baseline, theirs, target, floor=None):
    """Report how many times as long as the baseline we take."""
    detail = _times(ours, theirs, floor)
    report(f"{work}: time over {baseline}", ours / theirs, "<=", target, detail=detail)


def spread(work, ratios, typical, worst, relation="<="):
    """Report the geometric mean and the worst of some named ratios."""
    name = (max if relation == "<=" else min)(ratios, key=ratios.get)
    missed = sum(not RELATIONS[relation](ratio, worst) for ratio in ratios.values()) if worst else 0
    mean = statistics.geometric_mean(ratios.values())
    report(f"{work}, geometric mean", mean, relation, typical, detail=f"{len(ratios)} cases")
    detail = name + f"; {missed} cases miss" * bool(missed)
    report(f"{work}, worst", ratios[name], relation, worst, detail=detail)
