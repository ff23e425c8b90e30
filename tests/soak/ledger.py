"""How often each step may have been applied, given what its client saw and the faults it met."""

import dataclasses
import math
from collections.abc import Sequence

Task = tuple[str, int]


@dataclasses.dataclass
class Fault:
    """Its times only put events in order. It has ended once all work has recovered."""

    kind: str
    victim: Task
    began: float
    ended: float = math.inf
    # For the kill of a ps: a time that its snapshot is newer than, and the time of its death.
    undone: tuple[float, float] | None = None

    def overlaps(self, began: float, ended: float) -> bool:
        return self.began <= ended and began <= self.ended


@dataclasses.dataclass
class Step:
    began: float
    ended: float = math.inf
    succeeded: bool = False
    attempts: int = 1  # How often the client has sent it.


def bounds(step: Step, ps: int, kills: Sequence[Fault]) -> tuple[int, int]:
    """The rules of docs/restarts.md: once, but a kill may undo a step or have it run again."""
    least, most = int(step.succeeded), step.attempts
    for kill in kills:
        assert kill.undone
        if kill.overlaps(step.began, step.ended):
            most += step.attempts
        saved, died = kill.undone
        if kill.victim == ("ps", ps) and saved <= step.ended and step.began <= died:
            least = 0
    return least, most


def miscounts(
    marks: Sequence[int],
    steps: Sequence[Step],
    ps: int,
    faults: Sequence[Fault],
    read: tuple[float, float] = (math.inf, math.inf),
) -> list[str]:
    """Step i adds 1 to `marks[i]`. They were read or saved at some moment within `read`."""
    kills, found = [fault for fault in faults if fault.undone], []
    for number, (mark, step) in enumerate(zip(marks, steps)):
        least, most = bounds(step, ps, kills)
        if step.ended > read[0]:
            least = 0
        if step.began > read[1]:
            most = 0
        if not least <= mark <= most:
            found.append(f"step {number} counts {mark} on ps {ps}, not {least} to {most}: {step}")
    if any(marks[len(steps) :]):
        found.append(f"ps {ps} counts a step that was never sent")
    return found
