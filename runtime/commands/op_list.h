#ifndef TENSORD_RUNTIME_COMMANDS_OP_LIST_H_
#define TENSORD_RUNTIME_COMMANDS_OP_LIST_H_

#include <string>
#include <vector>

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// A line for each op that a task with `ops` runs, sorted, with the values that each type attr may
// take: "Sum  T: float, double; Tidx: int32, int64". "any" stands for every type of tensor.
std::vector<std::string> ListOps(const OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COMMANDS_OP_LIST_H_
