"""What the training programs know of their task, and how they report to the test."""

import json
import os
import pathlib

DATA = pathlib.Path("/data")
CONFIG = json.loads(os.environ["TF_CONFIG"])
CLUSTER, JOB, INDEX = CONFIG["cluster"], CONFIG["task"]["type"], CONFIG["task"]["index"]
TRAINERS = [f"{job}-{i}" for job in ("chief", "worker") for i in range(len(CLUSTER.get(job, [])))]
NAME = f"{JOB}-{INDEX}"
IS_CHIEF = NAME == TRAINERS[0]


def tell(kind: str, steps: int) -> None:
    (DATA / f"{NAME}.new").write_text(str(steps))
    (DATA / f"{NAME}.new").rename(DATA / f"{NAME}.{kind}")
