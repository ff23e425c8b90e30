// Makes the nodes that passes add to a graph.
#ifndef TENSORD_LIB_GRAPH_IR_NODE_BUILDER_H_
#define TENSORD_LIB_GRAPH_IR_NODE_BUILDER_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Names that differ from each other, and by their leading underscore from any that a client may
// choose. A stock worker caches stateful kernels by name, so a session must use one source for all
// its graphs. Thread-safe.
class NameSource {
 public:
  // `tag` tells this source's names from those of others.
  explicit NameSource(std::string tag = "S") : tag_(std::move(tag)) {}

  // "_S7/stem". A stem that came from here loses its old number.
  std::string Next(std::string_view stem);

 private:
  const std::string tag_;
  std::atomic<int64_t> count_ = 0;  // Only a counter, so relaxed.
};

//   NodeBuilder(name, "Exit").Type("T", dtype).Input(value).On(device).AddTo(graph);
//
// The op must be a stock op and its attrs valid, so nothing here comes unchecked from a request.
class NodeBuilder {
 public:
  NodeBuilder(std::string name, std::string_view op);

  NodeBuilder& Type(std::string_view attr, DataType value);
  NodeBuilder& Int(std::string_view attr, int64_t value);
  NodeBuilder& Bool(std::string_view attr, bool value);
  NodeBuilder& String(std::string_view attr, std::string_view value);
  // The `dtype` and `value` of a Const.
  NodeBuilder& Value(tensorflow::TensorProto value);

  NodeBuilder& Input(Output input);
  NodeBuilder& After(absl::Span<const NodeId> controls);
  NodeBuilder& On(DeviceId device);

  NodeId AddTo(Graph& graph);

 private:
  tensorflow::AttrValue& Attr(std::string_view name);

  tensorflow::NodeDef def_;
  Outputs inputs_;
  NodeIds controls_;
  DeviceId device_ = kNoDevice;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_NODE_BUILDER_H_
