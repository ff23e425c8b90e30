// The functions that stand in for what a client asks to run.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_

#include <string>
#include <vector>

#include "tensord/platform/status.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// A function that runs one op, with the op's own signature. Call it with the attrs of `op`.
tensorflow::FunctionDef WrapOp(const tensorflow::OpDef& signature,
                               const tensorflow::NameAttrList& op);

// Appends one argument for each replica of the packed argument at `position`, whose devices these
// are. A node that asks for one of the devices reads that replica in place of the packed argument.
absl::Status UnpackArgument(int position, const std::vector<std::string>& devices,
                            tensorflow::FunctionDef& function);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_
