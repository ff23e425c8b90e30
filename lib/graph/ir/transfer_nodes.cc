#include "tensord/lib/graph/ir/transfer_nodes.h"

#include <cstdint>
#include <string_view>
#include <utility>

namespace tensord {
namespace {

const tensorflow::AttrValue& Attr(const tensorflow::NodeDef& node, std::string_view name) {
  const auto found = node.attr().find(name);
  return found != node.attr().end() ? found->second : tensorflow::AttrValue::default_instance();
}

NodeBuilder EndOf(const Edge& edge, std::string name, std::string_view op) {
  NodeBuilder node(std::move(name), op);
  node.String("tensor_name", edge.tensor_name())
      .String("send_device", edge.send_device())
      .Int("send_device_incarnation", static_cast<int64_t>(edge.send_incarnation()))
      .String("recv_device", edge.recv_device());
  return node;
}

}  // namespace

NodeBuilder SendOf(const Edge& edge, DataType dtype, std::string name) {
  return std::move(EndOf(edge, std::move(name), "_Send").Type("T", dtype));
}

NodeBuilder RecvOf(const Edge& edge, DataType dtype, std::string name) {
  return std::move(EndOf(edge, std::move(name), "_Recv").Type("tensor_type", dtype));
}

bool IsSend(const tensorflow::NodeDef& node) {
  return node.op() == "_Send" || node.op() == "_HostSend";
}

bool IsRecv(const tensorflow::NodeDef& node) {
  return node.op() == "_Recv" || node.op() == "_HostRecv";
}

bool IsClientTerminated(const tensorflow::NodeDef& node) {
  return Attr(node, "client_terminated").b();
}

Edge EdgeOf(const tensorflow::NodeDef& node) {
  return {Attr(node, "send_device").s(),
          static_cast<Incarnation>(Attr(node, "send_device_incarnation").i()),
          Attr(node, "recv_device").s(), Attr(node, "tensor_name").s()};
}

}  // namespace tensord
