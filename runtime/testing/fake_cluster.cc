#include "tensord/runtime/testing/fake_cluster.h"

#include "absl/strings/substitute.h"

namespace tensord {
namespace {

std::string EdgeAttrs(const Edge& edge) {
  return absl::Substitute(R"(attr { key: "tensor_name" value { s: "$0" } }
                             attr { key: "send_device" value { s: "$1" } }
                             attr { key: "send_device_incarnation" value { i: $2 } }
                             attr { key: "recv_device" value { s: "$3" } }
                             attr { key: "client_terminated" value { b: $4 } })",
                          edge.tensor_name(), edge.send_device(),
                          static_cast<int64_t>(edge.send_incarnation()), edge.recv_device(),
                          edge.send_device() == edge.recv_device());
}

}  // namespace

std::string RelayGraph(const Edge& in, const Edge& out) {
  return absl::Substitute(R"(
      node { name: "in" op: "_Recv" device: "$0" $1
             attr { key: "tensor_type" value { type: DT_FLOAT } } }
      node { name: "out" op: "_Send" device: "$0" input: "in" $2
             attr { key: "T" value { type: DT_FLOAT } } })",
                          in.recv_device(), EdgeAttrs(in), EdgeAttrs(out));
}

std::string ClientGraphText() {
  return R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "late" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "Neg" input: "x" device: "/job:ps"
             attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "z" op: "AddV2" input: "y" input: "late" device: "/job:ps"
             attr { key: "T" value { type: DT_FLOAT } } })";
}

}  // namespace tensord
