"""The soak's judges find what they are there for."""

import random

import pytest

import flatness
from ledger import Fault, Step, miscounts

ROUNDS = 28  # About those of 30 minutes.


def series(unit, growth_per_round):
    """It fills its caches at first, is noisy, and has one spike."""
    noise, scale = random.Random(0), flatness.ALLOWANCES[unit]
    values = [
        20 + 5 * min(i, 6) + growth_per_round * i + noise.uniform(0, scale / 2)
        for i in range(ROUNDS)
    ]
    values[-2] += 100
    return values


@pytest.mark.parametrize(
    "unit, leak", [("MiB", 0.25), ("threads", 0.2), ("descriptors", 0.6), ("sessions", 0.25)]
)
def test_a_slow_leak_is_not_flat(unit, leak):
    assert flatness.is_flat(series(unit, 0), flatness.ALLOWANCES[unit])
    assert not flatness.is_flat(series(unit, leak), flatness.ALLOWANCES[unit])


def test_a_short_series_is_not_judged():
    with pytest.raises(ValueError, match="cannot show a trend"):
        flatness.is_flat([1] * (flatness.FEWEST_POINTS - 1), 1)


KILL = Fault("ps killed", ("ps", 1), began=20, ended=30, undone=(10, 21))
RESTART = Fault("ps restarted", ("ps", 1), began=40, ended=50)


@pytest.mark.parametrize(
    "step, ps, allowed",
    [
        (Step(1, 2, True), 1, [1]),
        (Step(1, 2, False), 1, [0, 1]),
        (Step(1, 2, True, attempts=2), 1, [1, 2]),
        (Step(11, 12, True), 0, [1]),
        (Step(11, 12, True), 1, [0, 1]),
        (Step(19, 25, True), 0, [1, 2]),
        (Step(19, 25, True), 1, [0, 1, 2]),
        (Step(31, 32, True), 1, [1]),
        (Step(39, 45, True), 1, [1]),
    ],
)
def test_a_step_counts_only_as_the_docs_allow(step, ps, allowed):
    assert [n for n in range(5) if not miscounts([n], [step], ps, [KILL, RESTART])] == allowed


def test_a_checkpoint_has_the_steps_before_it_and_none_after():
    steps = [Step(1, 2, True), Step(3, 4, True), Step(6, 7, True)]
    for marks in [1, 0, 0, 0], [1, 1, 0, 0]:
        assert not miscounts(marks, steps, 0, [], read=(3.5, 5))
    for marks in [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]:
        assert miscounts(marks, steps, 0, [], read=(3.5, 5))
