// The files that tfdbg reads from a file:// debug URL. Any other URL is an error.
#ifndef TENSORD_LIB_EXECUTOR_DEBUG_DUMP_H_
#define TENSORD_LIB_EXECUTOR_DEBUG_DUMP_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensorflow {
class DebugOptions;
class GraphDef;
}  // namespace tensorflow

namespace tensord {

// One step, as its master sees it.
struct DebugRun {
  int64_t session_run_index = 0;    // Counts the steps of the session.
  int64_t executor_step_index = 0;  // Counts the steps of this graph.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> targets;
};

// Describes the step in each directory that `options` names.
absl::Status WriteDebugRunMetadata(const tensorflow::DebugOptions& options, const DebugRun& run);

absl::StatusOr<std::string> DirectoryOfDebugUrl(std::string_view url);

absl::Status WriteDebugGraph(std::string_view directory, std::string_view device,
                             const tensorflow::GraphDef& graph);

struct DebugTensorName {
  std::string_view device;
  std::string_view node;
  int output = 0;
  std::string_view debug_op;
};

// A tensor without a value is written as an uninitialized one.
absl::Status WriteDebugTensor(std::string_view directory, const DebugTensorName& name,
                              const Tensor& tensor);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DEBUG_DUMP_H_
