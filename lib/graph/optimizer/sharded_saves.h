#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_

#include <string_view>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Keeps each device that writes a part of a sharded save in the step until the parts are merged.
// A task whose partition had ended would not hear of a failure, and its part would stay for ever.
void AwaitMergeOfParts(Graph& graph, NameSource& names);

// For one task's partition, which a stock master may have made without the pass above. If the task
// writes a part and merges, it asks for the other tasks' results only once its own part is written.
// Should it fail before that, they find at the step's cleanup that no one took what they sent, and
// delete their parts. Should it fail afterwards, it deletes them itself.
absl::Status ReceiveOtherPartsLast(Graph& partition);

// Whether the component `name`, which a stock task has cut from a function, saves a part that the
// whole function merges. Clients register whole functions on every task, so `registered` has it.
bool SavesPartForMerge(std::string_view name, const tensorflow::FunctionDefLibrary& component,
                       const FunctionLibrary& registered);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_
