#!/usr/bin/env bash
# Usage: tools/slow_tests.sh [PART...] [BAZEL_FLAG...]
# Runs what .ci/run only samples. The parts, by default all:
#   tests      The targets with the tags `manual` and `slow`. The flags are for these.
#   consumer7  examples/embedding outside the checkout, with Bazel 7 and WORKSPACE.
#   consumer9  The same with Bazel 9 and bzlmod.
#   bazel9     The server and some of its tests, with Bazel 9.
# Each of the last three compiles the whole library, unoptimized.
set -uo pipefail
cd "$(dirname "$(readlink -f "$0")")/.." || exit

all_parts=(tests consumer7 consumer9 bazel9)
parts=()
while [[ $# -gt 0 && $1 != -* ]]; do
  if [[ " ${all_parts[*]} " != *" $1 "* ]]; then
    echo "There is no part '$1'. The parts are: ${all_parts[*]}" >&2
    exit 2
  fi
  parts+=("$1")
  shift
done
[[ ${#parts[@]} -gt 0 ]] || parts=("${all_parts[@]}")
flags=("$@")

tests() {
  local targets
  targets=$(tools/bazel query 'attr(tags, "\bslow\b", tests(//...))') || return
  # shellcheck disable=SC2086 # One word for each target.
  tools/bazel test "${flags[@]}" -- $targets
}

consumer() {
  PYTHONPATH=tools:tests/kit "$(tools/conda_env.sh lint)/bin/python" -u .ci/consumers.py --whole="$1"
}
consumer7() { consumer 7; }
consumer9() { consumer 9; }

bazel9() {
  # A C++ test, one that starts servers, a Python test and the example. bazel-bin stays Bazel 7's.
  TENSORD_BAZEL=9 tools/bazel test -c fastbuild --experimental_convenience_symlinks=ignore \
    //lib/framework:tensor_test //tests/cluster:cluster_test //tests/interop:commands_test \
    //platform/bucket:libtensord_s3.so @embedding_example//...
  local status=$?
  TENSORD_BAZEL=9 tools/bazel shutdown
  return $status
}

failed=()
for part in "${parts[@]}"; do
  echo "== $part"
  started=$SECONDS
  "$part" || failed+=("$part")
  echo "== $part took $((SECONDS - started)) s"
done
if [[ ${#failed[@]} -gt 0 ]]; then
  echo "FAILED: ${failed[*]}"
  exit 1
fi
