#ifndef TENSORD_LIB_GRAPH_IR_FUNCTION_LIBRARY_H_
#define TENSORD_LIB_GRAPH_IR_FUNCTION_LIBRARY_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// Functions by name. A value: copying is cheap, and a copy does not see later changes.
// function_body.h turns a function into a graph.
class FunctionLibrary {
 public:
  FunctionLibrary();

  // Adding an equal function again is allowed. A failure changes nothing.
  absl::Status Add(tensorflow::FunctionDefLibrary more);
  void Remove(std::string_view name);

  // Null for an unknown name. The result lives as long as any copy that holds the function.
  const tensorflow::FunctionDef* Find(std::string_view name) const;
  // The name of the function that was declared as the gradient of `name`, or empty.
  std::string_view FindGradient(std::string_view name) const;

  // The named functions, with their gradients and all that they call. Skips unknown names.
  tensorflow::FunctionDefLibrary Reachable(absl::Span<const std::string_view> names) const;

 private:
  struct Tables;
  std::shared_ptr<const Tables> tables_;
};

// Appends whatever `node` names that may be a function: its op, and the values of its attrs.
void AppendCallees(const tensorflow::NodeDef& node, std::vector<std::string_view>& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_FUNCTION_LIBRARY_H_
