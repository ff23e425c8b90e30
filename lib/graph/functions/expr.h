// Writes formulas into a graph: `g * Op("Cos", {x})` adds two nodes.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_EXPR_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_EXPR_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

class ExprBuilder;

// A tensor of the graph that `builder` extends.
struct Expr {
  DataType dtype() const;
  // Another output of the same node.
  Expr Sibling(int index) const { return {builder, {output.node, index}}; }

  ExprBuilder* builder = nullptr;
  Output output;
};
using Exprs = std::vector<Expr>;

struct NamedAttr {
  NamedAttr(std::string_view name, tensorflow::AttrValue value);
  NamedAttr(std::string_view name, bool value);
  NamedAttr(std::string_view name, int64_t value);
  NamedAttr(std::string_view name, DataType value);
  NamedAttr(std::string_view name, absl::Span<const DataType> values);

  std::string_view name;
  tensorflow::AttrValue value;
};

// Adds nodes to a graph, each checked against its op, with the attrs inferred that can be. After a
// failure it adds no more, and its expressions mean nothing.
class ExprBuilder {
 public:
  explicit ExprBuilder(Graph& graph) : graph_(graph) {}

  // Returns the first output. `op` is a stock op.
  Expr Add(std::string_view op, const Exprs& inputs, absl::Span<const NamedAttr> attrs = {});
  Expr Constant(const Tensor& value);
  Expr Int(int32_t value) { return Constant(Tensor::Scalar(value)); }

  DataType TypeOf(Output output) const;
  const absl::Status& status() const { return status_; }

 private:
  absl::StatusOr<NodeId> TryToAdd(std::string_view op, const Exprs& inputs,
                                  absl::Span<const NamedAttr> attrs);

  Graph& graph_;
  NameSource names_{"T"};
  absl::Status status_;
};

// There is at least one input.
Expr Op(std::string_view op, const Exprs& inputs, absl::Span<const NamedAttr> attrs = {});
Expr CastTo(Expr x, DataType dtype);
// A scalar of the type of `like`.
Expr Number(float value, Expr like);

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator-(Expr x);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_EXPR_H_
