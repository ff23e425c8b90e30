// The functions that stand in for what an eager client asks to run.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/graph/ir/function_library.h"

namespace tensord {

// By position, the devices of the replicas of each packed argument.
using PackedArguments = std::map<int, std::vector<std::string>>;

// The function that runs `callee` on `device`, first, and copies of those that it calls. Call it
// with the callee's attrs. For an op it is a wrapper. A function gets one more argument for each
// replica of a packed argument, which the nodes that ask for that replica's device read in its
// place.
absl::StatusOr<tensorflow::FunctionDefLibrary> FunctionsToRun(
    const tensorflow::NameAttrList& callee, const PackedArguments& packed, std::string_view device,
    const FunctionLibrary& library, const OpRegistry& ops);

// `callee`, and all the names in `functions`, that are or may come to be those of functions.
std::vector<std::string> FunctionNamesIn(const std::string& callee,
                                         const tensorflow::FunctionDefLibrary& functions,
                                         const OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_REWRITES_H_
