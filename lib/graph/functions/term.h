// Writes formulas into a graph: `g * Op("Cos", {x})` adds two nodes.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_TERM_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_TERM_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

class TermWriter;

// A tensor of the graph that `writer` extends.
struct Term {
  DataType dtype() const;
  // Another output of the same node.
  Term Sibling(int index) const { return {writer, {output.node, index}}; }

  TermWriter* writer = nullptr;
  Output output;
};
using Terms = std::vector<Term>;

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
// failure it adds no more, and its terms mean nothing.
class TermWriter {
 public:
  explicit TermWriter(Graph& graph) : graph_(graph) {}

  // Returns the first output. `op` is a stock op.
  Term Add(std::string_view op, const Terms& inputs, absl::Span<const NamedAttr> attrs = {});
  Term Constant(const Tensor& value);
  Term Int(int32_t value) { return Constant(Tensor::Scalar(value)); }

  DataType TypeOf(Output output) const;
  const absl::Status& status() const { return status_; }

 private:
  absl::StatusOr<NodeId> TryToAdd(std::string_view op, const Terms& inputs,
                                  absl::Span<const NamedAttr> attrs);

  Graph& graph_;
  NameSource names_{"T"};
  absl::Status status_;
};

// There is at least one input.
Term Op(std::string_view op, const Terms& inputs, absl::Span<const NamedAttr> attrs = {});
Term CastTo(Term x, DataType dtype);
// A scalar of the type of `like`.
Term Number(float value, Term like);

Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
Term operator-(Term x);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_TERM_H_
