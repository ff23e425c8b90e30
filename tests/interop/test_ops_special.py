"""The special functions of probability distributions."""

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import op, sample

TOLERANCES = {np.float32: (2e-4, 1e-6), np.float64: (1e-10, 1e-14)}


def test_functions_of_one_argument(compare):
    bessel = ["Bessel" + kind for kind in "I0 I0e I1 I1e J0 J1 K0 K0e K1 K1e Y0 Y1".split()]
    cases = []
    for t, tolerance in TOLERANCES.items():
        x = np.append(sample(t, 40, low=0, high=20), t(np.nan))
        unit = np.append(sample(t, 40, low=-1, high=1), np.array([0, 1, -1, 2, 1e-3], t))
        cases += [op(name, x=x).within(*tolerance) for name in bessel]
        cases += [op(name, x=unit).within(*tolerance) for name in ("Erfinv", "Ndtri")]
    compare([*cases, op("BesselI0e", x=sample(tf.float16, 9)).within(2e-3)])


def test_functions_of_several_arguments(compare):
    cases = []
    for t, tolerance in TOLERANCES.items():
        a, x = sample(t, 7, 1, low=0.1, high=9), sample(t, 9, low=0.1, high=9)
        edges = np.array([0, -1, 1, np.nan], t)
        group = [op(name, a=a, x=x) for name in ("Igamma", "Igammac", "IgammaGradA")]
        group += [op(name, a=edges[:, None], x=edges) for name in ("Igamma", "Igammac")]
        group += [
            op("RandomGammaGrad", alpha=a, sample=x),
            op("Polygamma", a=np.floor(a), x=x),
            op("Zeta", x=a, q=x),
            op("Betainc", a=x, b=x[::-1], x=x / 10),
            op("Betainc", a=t(2), b=t(0.5), x=edges),
            op("Betainc", a=a, b=x, x=t(0.5)).failing(),
            op("Zeta", x=x[:2], q=x).failing(),
        ]
        cases += [case.within(*tolerance) for case in group]
        cases.append(op("NextAfter", x1=a, x2=x))
    compare(cases)


def test_integrals(compare):
    """Each has a series up to some point, and another formula beyond it."""
    cases = []
    for t, tolerance in TOLERANCES.items():
        edges = np.array([0, 1, -1, 0.5, 1.5, 2, 6.5, 40, 1e-20, np.inf, -np.inf, np.nan], t)
        x = np.concatenate([edges, sample(t, 60), sample(t, 60, low=0, high=60)])
        names = ("Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence")
        cases += [op(name, x=x).within(*tolerance) for name in names]
    compare(cases)


def test_cumulative_logsumexp(compare):
    extremes = np.array([[-np.inf, -np.inf, 1, 1e4, -1e4], [0, np.inf, 1, 2, 3]], np.float32)
    cases = [
        op("CumulativeLogsumexp", x=x, axis=axis, exclusive=exclusive, reverse=reverse)
        for x, axis in ((sample(np.float64, 3, 5, 2), 1), (extremes, -1))
        for exclusive in (False, True)
        for reverse in (False, True)
    ]
    cases.append(op("CumulativeLogsumexp", x=sample(np.float16, 5), axis=0).within(4e-3, 4e-3))
    compare(cases, rtol=1e-6)
