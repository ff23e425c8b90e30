#!/usr/bin/env bash
# Usage: tools/slow_tests.sh [BAZEL_FLAG...]
# Runs the tests that `//...` leaves out for their time: those with the tags `manual` and `slow`.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
targets=$(tools/bazel query 'attr(tags, "\bslow\b", tests(//...))')
# shellcheck disable=SC2086 # One word for each target.
exec tools/bazel test "$@" -- $targets
