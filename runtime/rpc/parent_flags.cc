#include "tensord/runtime/rpc/parent_flags.h"

#include <optional>

#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "tensord/lib/kernels/python/python_ops.h"

ABSL_FLAG(std::optional<int>, python_fd, std::nullopt,
          "Set by tensord.Server: the inherited socket on which py_func calls the parent.");
ABSL_FLAG(bool, stopped_by_parent, false,
          "Set by tensord.run: takes SIGINT and SIGTERM only from the parent process.");

namespace tensord {

absl::Status ConnectToParent() {
  const std::optional<int> descriptor = absl::GetFlag(FLAGS_python_fd);
  return descriptor ? WithPrefix("--python_fd: ", ConnectToPython(*descriptor)) : absl::OkStatus();
}

StopSender StopSenderFromFlags() {
  return absl::GetFlag(FLAGS_stopped_by_parent) ? StopSender::kParent : StopSender::kAnyone;
}

std::vector<const absl::CommandLineFlag*> ParentFlags() {
  return {&absl::GetFlagReflectionHandle(FLAGS_python_fd),
          &absl::GetFlagReflectionHandle(FLAGS_stopped_by_parent)};
}

}  // namespace tensord
