"""The data of digits_estimator.py and digits_fit.py.

It is the 1,797 images of 8x8 pixels that scikit-learn ships, from "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository.
"""

from __future__ import annotations

import argparse
import importlib.util
import os

import numpy as np

PIXELS, CLASSES = 64, 10


def add_data_flag(parser: argparse.ArgumentParser) -> None:
    sklearn = importlib.util.find_spec("sklearn")
    folder = sklearn and sklearn.origin and os.path.dirname(sklearn.origin)
    parser.add_argument(
        "--data",
        default=folder and os.path.join(folder, "datasets", "data", "digits.csv.gz"),
        required=not folder,
        help="rows of 64 pixels and a label (default: scikit-learn's digits.csv.gz)",
    )


def load(path: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Images and labels: four fifths to train on, and one fifth that is held out."""
    rows = np.random.RandomState(0).permutation(np.loadtxt(path, np.float32, delimiter=","))
    parts = np.split(rows, [len(rows) * 4 // 5])
    return [(part[:, :PIXELS] / 16, part[:, PIXELS].astype(np.int64)) for part in parts]


def add_noise(images: np.ndarray) -> np.ndarray:
    """An augmentation in NumPy, as many input pipelines have."""
    return images + np.random.normal(0, 0.1, images.shape).astype(np.float32)
