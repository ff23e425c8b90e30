#ifndef TENSORD_LIB_GRAPH_IR_GRAPH_SIZE_H_
#define TENSORD_LIB_GRAPH_IR_GRAPH_SIZE_H_

#include <cstddef>
#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// RESOURCE_EXHAUSTED for a graph beyond the task's limits. `when` is like " once inlined".
absl::Status CheckGraphSize(size_t nodes, size_t bytes, std::string_view when = "");

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_GRAPH_SIZE_H_
