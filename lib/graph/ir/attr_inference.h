#ifndef TENSORD_LIB_GRAPH_IR_ATTR_INFERENCE_H_
#define TENSORD_LIB_GRAPH_IR_ATTR_INFERENCE_H_

#include "absl/types/span.h"
#include "tensord/lib/framework/node_def.h"

namespace tensord {

// Sets those attrs of `node` that follow from the types and number of its inputs, where it has
// none, and then checks its attrs and these inputs against the signature. Errors do not name the
// node.
absl::StatusOr<NodeTypes> InferAndCheckAttrs(const tensorflow::OpDef& signature,
                                             absl::Span<const EdgeType> inputs,
                                             tensorflow::NodeDef& node);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_ATTR_INFERENCE_H_
