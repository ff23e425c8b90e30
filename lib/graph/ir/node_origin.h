// Which node of the client's program a node stands for, and how errors say so. From the tags in an
// error's message, the Python client finds the line that made the op.
//
// The origin is kept in NodeDef.experimental_debug_info, as stock keeps it. So it goes with a
// partition to any task, and a stock master's inlining is understood here.
#ifndef TENSORD_LIB_GRAPH_IR_NODE_ORIGIN_H_
#define TENSORD_LIB_GRAPH_IR_NODE_ORIGIN_H_

#include <string>
#include <string_view>

#include "tensord/platform/status.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// Gives `node` another name. Errors keep the old one.
void Rename(tensorflow::NodeDef& node, std::string name);

// For a node that is about to leave the body of `function`. Unless `outer_call` is empty, errors
// name that node of the outermost graph too.
void RecordOrigin(tensorflow::NodeDef& node, std::string_view function,
                  std::string_view outer_call);

// For a node that does a part of the work of `source`.
void InheritOrigin(tensorflow::NodeDef& node, const tensorflow::NodeDef& source);

// "{{node x}}", or "{{function_node f}}{{node x}}" for a node that was inlined.
std::string TagOf(const tensorflow::NodeDef& node);

// As AtNode in status.h, with the node's tag.
absl::Status AtNode(const absl::Status& error, const tensorflow::NodeDef& node);

// For a node of a function. The client looks for every tagged node in the innermost function, so a
// node that only passes on another's error is named without a tag.
absl::Status AtNodeOfFunction(const absl::Status& error, const tensorflow::NodeDef& node);

// Says in which function to look for the node, or the inner function, that `error` names. An error
// that names none stays as it is.
absl::Status InFunction(const absl::Status& error, std::string_view function);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_NODE_ORIGIN_H_
