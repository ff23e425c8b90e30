#ifndef TENSORD_RUNTIME_RPC_TF_CONFIG_H_
#define TENSORD_RUNTIME_RPC_TF_CONFIG_H_

#include <string_view>

#include "tensord/platform/status.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

// It runs beside the training: it may start late, end early or be absent.
inline constexpr char kEvaluatorJob[] = "evaluator";

// The cluster, job and index that a value of TF_CONFIG gives, such as
//
//   {"cluster": {"ps": ["a:1"], "worker": {"5": "b:2"}}, "task": {"type": "ps", "index": 0}}
//
// A value that is blank, or names neither a cluster nor a task, gives an empty definition. An
// evaluator that is not listed gets a cluster of its own, at `default_address`. An error shows the
// place of the mistake.
absl::StatusOr<tensorflow::ServerDef> ParseTfConfig(std::string_view json,
                                                    std::string_view default_address);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TF_CONFIG_H_
