#ifndef TENSORD_RUNTIME_COMMANDS_MODEL_CHECK_H_
#define TENSORD_RUNTIME_COMMANDS_MODEL_CHECK_H_

#include <string>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// What keeps a task with `ops` from running all that `graph` and its functions have for a CPU: a
// line for each reason, sorted, with the first node that it applies to. Builds kernels, but runs
// none. The lines quote names as they are, unescaped.
std::vector<std::string> FindObstacles(const tensorflow::GraphDef& graph, const OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COMMANDS_MODEL_CHECK_H_
