// Stable: later releases keep this interface working.
#ifndef TENSORD_LIB_GRAPH_GRAPH_BUILDER_H_
#define TENSORD_LIB_GRAPH_GRAPH_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// Writes a GraphDef. Ops and attrs have their names in TensorFlow's tf.raw_ops. No call fails but
// Build, which reports the mistakes. For one thread at a time.
//
//   GraphBuilder g;
//   auto x = g.Placeholder("x", DataType::kFloat);
//   auto y = g.Placeholder("y", DataType::kFloat);
//   auto w = g.Op("VariableV2").Attr("dtype", DataType::kFloat).Attr("shape", Shape{2, 1});
//   w.Named("w").On("/job:ps/task:0");
//   g.Op("Assign", {w, g.Const(Tensor::Vector<float>({0, 0}).Reshaped({2, 1}))}).Named("init");
//   auto error = g.Op("Sub", {g.Op("MatMul", {x, w}), y});
//   auto gradient = g.Op("MatMul", {x, error}).Attr("transpose_a", true);
//   g.Op("ApplyGradientDescent", {w, g.Const(0.1F), gradient}).Named("train");
//   ASSIGN_OR_RETURN(tensorflow::GraphDef graph, g.Build());
class GraphBuilder {
  struct State;

 public:
  // Refers to a node, and as an input to one of its outputs: the first, unless `output` chose
  // another. Copies refer to the same node. Valid as long as the builder.
  class Node {
   public:
    // The default name is the op's and a number.
    Node Named(std::string_view name) const;
    // `device` may be partial, as "/job:ps" is.
    Node On(std::string_view device) const;
    // Adds control inputs.
    Node After(const std::vector<Node>& nodes) const;

    // T is bool, an integer, a floating-point number, a string, DataType, Shape, PartialShape,
    // Tensor or tensorflow::AttrValue. An integer also serves for a float.
    template <typename T>
    Node Attr(std::string_view name, const T& value) const {
      return SetAttr(name, Encode(value));
    }
    template <typename T>
    Node Attr(std::string_view name, const std::vector<T>& list) const {
      std::vector<absl::StatusOr<tensorflow::AttrValue>> elements;
      elements.reserve(list.size());
      for (const T& element : list) elements.push_back(Encode(element));
      return SetAttr(name, EncodeList(elements));
    }
    template <typename T>
    Node Attr(std::string_view name, std::initializer_list<T> list) const {
      return Attr(name, std::vector<T>(list));
    }

    Node output(int index) const { return {*state_, id_, index}; }
    // What to feed, fetch or run: "node", or "node:1" for a later output.
    std::string name() const;

   private:
    friend class GraphBuilder;
    friend struct State;
    Node(State& state, int id, int output) : state_(&state), id_(id), output_(output) {}

    Node SetAttr(std::string_view name, absl::StatusOr<tensorflow::AttrValue> value) const;

    State* state_;
    int id_;
    int output_;
  };

  GraphBuilder();
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder();

  // `op` is a stock op, a custom op that this program links, or one given to Declare. A list of
  // inputs is written out in its place. The attrs that give the inputs' types and number are
  // inferred unless they are set; if several lists have lengths of their own, set all but one.
  Node Op(std::string_view op, const std::vector<Node>& inputs = {});

  Node Const(const Tensor& value);
  template <typename T>
  Node Const(T scalar) {
    return Const(Tensor::Scalar(std::move(scalar)));
  }
  // In `shape`, -1 is a dimension of any size.
  Node Placeholder(std::string_view name, DataType dtype, const PartialShape& shape = std::nullopt);

  // Introduces a custom op that only the servers link, by the signature that they registered.
  void Declare(std::string_view signature);

  // All nodes so far, or INVALID_ARGUMENT with a line for each mistake that names its node. Shapes
  // are checked only when a step runs. To extend a session, leave out the nodes that it has.
  absl::StatusOr<tensorflow::GraphDef> Build(int num_left_out = 0) const;

 private:
  template <typename T>
  static absl::StatusOr<tensorflow::AttrValue> Encode(const T& value) {
    tensorflow::AttrValue attr;
    if constexpr (std::is_same_v<T, bool>) {
      attr.set_b(value);
    } else if constexpr (std::is_integral_v<T>) {
      attr.set_i(static_cast<int64_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      attr.set_f(static_cast<float>(value));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      attr.set_s(std::string(value));
    } else if constexpr (std::is_same_v<T, tensorflow::AttrValue>) {
      attr = value;
    } else {
      return EncodeObject(value);
    }
    return attr;
  }
  static absl::StatusOr<tensorflow::AttrValue> EncodeObject(DataType dtype);
  static absl::StatusOr<tensorflow::AttrValue> EncodeObject(const PartialShape& shape);
  static absl::StatusOr<tensorflow::AttrValue> EncodeObject(const Tensor& tensor);
  static absl::StatusOr<tensorflow::AttrValue> EncodeList(
      const std::vector<absl::StatusOr<tensorflow::AttrValue>>& elements);

  const std::unique_ptr<State> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_GRAPH_BUILDER_H_
