"""Whether a series of measurements, taken at like moments, stays level."""

import statistics
from collections.abc import Sequence

FEWEST_POINTS = 16
# How much higher the late figure may be than the early one.
# A connection whose peer left during a partition stays open until its next probe, so those vary.
ALLOWANCES = {"MiB": 3.0, "threads": 2, "descriptors": 7, "sessions": 3}


def early_and_late(series: Sequence[float]) -> tuple[float, float]:
    """The medians of the second quarter and of the last. In the first, caches and caps fill."""
    if len(series) < FEWEST_POINTS:
        raise ValueError(f"{len(series)} points cannot show a trend")
    quarter = len(series) // 4
    return statistics.median(series[quarter : 2 * quarter]), statistics.median(series[-quarter:])


def is_flat(series: Sequence[float], allowance: float) -> bool:
    early, late = early_and_late(series)
    return late - early <= allowance
