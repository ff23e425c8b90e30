#include "tensord/runtime/transfer_nodes.h"

#include <string_view>

namespace tensord {
namespace {

const tensorflow::AttrValue& Attr(const tensorflow::NodeDef& node, std::string_view name) {
  const auto found = node.attr().find(name);
  return found != node.attr().end() ? found->second : tensorflow::AttrValue::default_instance();
}

}  // namespace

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
