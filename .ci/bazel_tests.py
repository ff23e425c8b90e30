"""Runs `bazel test` and reports each test case.

Skipped cases are not counted. A target that fails with no failed case to show for it, say in the
compiler, is one failure.
"""

import json
import pathlib
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

Results = Iterator[tuple[str, bool]]  # What was checked, and whether it passed.


def cases_of(label: str, test_result: dict[str, Any]) -> Results:
    for output in test_result.get("testActionOutput", []):
        if output["name"] != "test.xml":
            continue
        path = urllib.parse.unquote(output["uri"].removeprefix("file://"))
        for case in ElementTree.parse(path).iter("testcase"):
            tags = {child.tag for child in case}
            failed = bool(tags & {"failure", "error"})
            if failed or ("skipped" not in tags and case.get("status") != "notrun"):
                yield f"{label} {case.get('classname', '')}.{case.get('name')}", not failed


def results_of(event: dict[str, Any]) -> Results:
    """`event` is one of Bazel's build events."""
    if test := event["id"].get("testResult"):
        result = event.get("testResult", {})
        cases = list(cases_of(test["label"], result))
        yield from cases
        if result and result.get("status") != "PASSED" and all(passed for _, passed in cases):
            yield test["label"], False
    elif target := event["id"].get("targetCompleted"):
        if not event.get("completed", {}).get("success"):
            yield target["label"] + " (does not build)", False
    elif (target := event["id"].get("targetConfigured")) and "aborted" in event:
        yield target["label"] + " (does not build)", False


def check(command: list[str], workspace: pathlib.Path) -> Results:
    """`command` is a whole `bazel test` command line."""
    with tempfile.TemporaryDirectory() as folder:
        events = pathlib.Path(folder, "events.json")
        flags = ["--keep_going", f"--build_event_json_file={events}"]
        run = subprocess.run([*command, *flags], cwd=workspace)
        with events.open() as lines:
            results = [result for line in lines for result in results_of(json.loads(line))]
    yield from results
    if run.returncode != 0 and all(passed for _, passed in results):
        yield " ".join(command), False
