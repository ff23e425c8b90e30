"""Prints figures beside their targets, and keeps the score."""

from collections.abc import Sequence


class Report:
    def __init__(self) -> None:
        self.ratios: dict[str, float] = {}
        self.met: list[bool] = []

    def compare(self, name: str, unit: str, costs: Sequence[float], target: float = 0) -> None:
        """`costs` are stock's and ours. The target is the least ratio of the two."""
        stock, ours = costs
        ratio = self.ratios[name] = stock / max(ours, 1e-9)
        verdict = self._judge("target %g" % target, ratio >= target) if target else ""
        self._print(
            name, f"stock {stock:9.3f}  ours {ours:9.3f} {unit:3}  x{ratio:<6.2f} {verdict}"
        )

    def at_most(self, name: str, value: float, limit: float) -> None:
        self._print(name, f"{value:9.3f}  " + self._judge("at most %g" % limit, value <= limit))

    def at_least(self, name: str, value: float, limit: float) -> None:
        self._print(name, f"{value:9.3f}  " + self._judge("at least %g" % limit, value >= limit))

    def _judge(self, target: str, is_met: bool) -> str:
        self.met.append(is_met)
        return f"{target} {'met' if is_met else 'MISSED'}"

    @staticmethod
    def _print(name: str, text: str) -> None:
        print(f"{name:40} {text}", flush=True)
