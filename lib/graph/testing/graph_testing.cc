#include "tensord/lib/graph/testing/graph_testing.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/functions/function_inlining.h"
#include "tensord/lib/graph/placement/placer.h"

namespace tensord {
namespace {

using tensorflow::AttrValue;
using tensorflow::NodeDef;
using tensorflow::OpDef;

struct NegOfNonZero {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const {
    if (x.scalar<float>() == 0) return InvalidArgument("zero");
    return Tensor::Scalar(-x.scalar<float>());
  }
};

struct ScalarAdd {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x, const Tensor& y) const {
    return Tensor::Scalar(x.scalar<float>() + y.scalar<float>());
  }
};

struct FillWithZeros {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& size) const {
    return Tensor::Zeros(DataType::kFloat, {size.scalar<int32_t>()});
  }
};

std::pair<std::string_view, std::string_view> Cut(std::string_view text, std::string_view at) {
  return absl::StrSplit(text, absl::MaxSplits(at, 1));
}

AttrValue ParseValue(std::string_view kind, std::string_view name, std::string_view text) {
  AttrValue value;
  if (absl::ConsumePrefix(&text, "$")) {
    value.set_placeholder(text);
  } else if (name == "_class") {
    value.mutable_list()->add_s(text);
  } else if (kind == "func") {
    value.mutable_func()->set_name(text);
  } else if (kind == "list(func)") {
    for (const std::string_view each : absl::StrSplit(text, ',')) {
      value.mutable_list()->add_func()->set_name(each);
    }
  } else if (kind == "tensor" && text[0] != '<') {
    value = ParseAttrValue(kind, absl::StrCat("<dtype:DT_FLOAT,float_val:", text, ">")).value();
  } else {
    value = ParseAttrValue(kind, text).value();
  }
  return value;
}

NodeDef ParseNode(std::string_view line) {
  const auto [name, call] = Cut(line, " = ");
  const auto [op, after_op] = Cut(call, "(");
  const auto [inputs, words] = Cut(after_op, ")");
  NodeDef node;
  node.set_name(name);
  node.set_op(op);
  int data_inputs = 0;
  for (const std::string_view input : absl::StrSplit(inputs, ", ", absl::SkipEmpty())) {
    node.add_input(input);
    if (input[0] != '^') ++data_inputs;
  }
  auto& attrs = *node.mutable_attr();
  const OpDef* known = TestOps().FindSignature(op);
  const OpDef& signature = known != nullptr ? *known : OpDef::default_instance();
  for (const OpDef::AttrDef& attr : signature.attr()) {
    if (attr.has_default_value()) continue;
    if (attr.type() == "type") attrs[attr.name()].set_type(tensorflow::DT_FLOAT);
    if (attr.type() == "shape") attrs[attr.name()].mutable_shape();
    if (attr.name() == "N") attrs["N"].set_i(data_inputs);
  }
  for (std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&word, "@")) {
      node.set_device(word);
      continue;
    }
    const auto [attr_name, text] = Cut(word, "=");
    std::string_view kind = absl::StartsWith(attr_name, "_") ? "bool" : "type";
    for (const OpDef::AttrDef& attr : signature.attr()) {
      if (attr.name() == attr_name) kind = attr.type();
    }
    attrs[attr_name] = ParseValue(kind, attr_name, text);
  }
  return node;
}

void ParseResults(std::string_view results, tensorflow::FunctionDef& function) {
  int position = 0;
  for (std::string_view result : absl::StrSplit(results, ", ", absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&result, "^")) {
      (*function.mutable_control_ret())[result] = result;
    } else {
      (*function.mutable_ret())[function.signature().output_arg(position++).name()] = result;
    }
  }
}

std::string Describe(const Graph& graph, const Node& node) {
  if (node.kind == OpKind::kPlaceholder) return node.name();
  std::vector<std::string> parts;
  for (const Output input : node.inputs) {
    parts.push_back(Describe(graph, graph[input.node]));
    if (input.index != 0) absl::StrAppend(&parts.back(), ":", input.index);
  }
  for (const NodeId control : node.controls) parts.push_back("^" + graph[control].name());
  std::sort(parts.begin() + static_cast<int>(node.inputs.size()), parts.end());
  std::string head = node.op();
  if (node.kind == OpKind::kConst && node.attr("dtype").type() == tensorflow::DT_FLOAT) {
    head = absl::StrCat(DecodeTensor(node.attr("value").tensor()).value().scalar<float>());
  }
  return parts.empty() ? head : absl::StrCat(head, "(", absl::StrJoin(parts, ", "), ")");
}

}  // namespace

tensorflow::GraphDef ParseGraph(std::string_view text) {
  tensorflow::GraphDef graph;
  tensorflow::FunctionDef* function = nullptr;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "def ")) {
      function = graph.mutable_library()->add_function();
      *function->mutable_signature() = ParseOpSignature(line).value();
    } else if (function != nullptr && absl::ConsumePrefix(&line, "return")) {
      ParseResults(absl::StripAsciiWhitespace(line), *std::exchange(function, nullptr));
    } else {
      *(function != nullptr ? function->add_node_def() : graph.add_node()) = ParseNode(line);
    }
  }
  return graph;
}

const OpRegistry& TestOps() {
  static const OpRegistry& kOps =
      (new OpRegistry())->Add<NegOfNonZero>("Neg").Add<ScalarAdd>("Add").Add<FillWithZeros>("Fill");
  return kOps;
}

std::vector<Device> TestDevices() {
  return {{"/job:worker/replica:0/task:0/device:CPU:0", 0xA, nullptr},
          {"/job:ps/replica:0/task:0/device:CPU:0", 0xB, nullptr},
          {"/job:ps/replica:0/task:0/device:CPU:1", 0xC, nullptr},
          {"/job:ps/replica:0/task:1/device:CPU:0", 0xD, nullptr}};
}

const DeviceSet& TestDeviceSet() {
  static const auto* const kDevices = new DeviceSet(DeviceSet::Create(TestDevices()).value());
  return *kDevices;
}

Graph ImportGraph(std::string_view text) {
  return Graph::FromGraphDef(ParseGraph(text), TestOps()).value();
}

Graph PlacedGraph(std::string_view text) {
  Graph graph = ImportGraph(text);
  NameSource names("I");
  InlineFunctions(graph, 0, {}, names);
  Place(graph, TestDeviceSet(), /*is_soft=*/false).value();
  for (NodeId id = 0; id < graph.size(); ++id) {
    graph[id].is_kept = absl::StartsWith(graph[id].name(), "out");
  }
  return graph;
}

std::vector<NodeId> NodesWithOp(const Graph& graph, std::string_view op) {
  std::vector<NodeId> found;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op() == op) found.push_back(id);
  }
  return found;
}

const Node& NodeNamed(const Graph& graph, std::string_view name) {
  const std::vector<Node>& nodes = graph.nodes();
  const auto has_name = [&](const Node& node) { return node.name() == name; };
  return nodes.at(std::find_if(nodes.begin(), nodes.end(), has_name) - nodes.begin());
}

std::string Expression(const Graph& graph, std::string_view name) {
  return Describe(graph, NodeNamed(graph, name));
}

}  // namespace tensord
