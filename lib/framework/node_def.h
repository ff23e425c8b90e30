// A node seen through its op's signature.
#ifndef TENSORD_LIB_FRAMEWORK_NODE_DEF_H_
#define TENSORD_LIB_FRAMEWORK_NODE_DEF_H_

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/types.h"
#include "tensord/platform/status.h"

namespace tensorflow {
class AttrValue;
class NodeDef;
class OpDef;
}  // namespace tensorflow

namespace tensord {

// The type of one input or output of a node.
struct EdgeType {
  DataType dtype = DataType::kInvalid;
  bool is_ref = false;
};

struct NodeTypes {
  absl::InlinedVector<EdgeType, 2> inputs;
  absl::InlinedVector<EdgeType, 2> outputs;
};

// The most inputs or outputs that one node may have.
inline constexpr int kMaxNodeArity = 1 << 20;

// The node's value, else the signature's default, else null.
const tensorflow::AttrValue* FindAttr(const tensorflow::NodeDef& node,
                                      const tensorflow::OpDef& signature, std::string_view name);

// Checks that each attr of the signature is present or has a default, and has an allowed kind and
// value; then expands the arguments. Ignores other attrs and the node's inputs. Errors do not name
// the node.
absl::StatusOr<NodeTypes> CheckNode(const tensorflow::NodeDef& node,
                                    const tensorflow::OpDef& signature);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_NODE_DEF_H_
