#!/usr/bin/env bash
# Usage: tools/pytest.sh PYTHON FILE...
# Runs pytest as a Bazel test (see bazel/python.bzl), and gives Bazel each case's result.
set -euo pipefail
python=$1
shift
exec "$python" -m pytest --junitxml="$XML_OUTPUT_FILE" --basetemp="$TEST_TMPDIR/pytest" \
  -k "${TESTBRIDGE_TEST_ONLY:-}" --durations=5 "$@"
