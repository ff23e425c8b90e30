#include "tensord/lib/graph/graph_builder.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/framework/custom_op_list.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/attr_inference.h"
#include "tensord/lib/graph/ir/graph_def_version.h"

namespace tensord {

using tensorflow::AttrValue;
using tensorflow::NodeDef;

struct GraphBuilder::State {
  // Inputs are named, and attrs inferred, only by Build: until then any node may change.
  struct Draft {
    NodeDef def;
    std::vector<Node> inputs;  // Earlier nodes.
    std::vector<Node> controls;
    absl::Status status;
  };
  // By node. None for one that has a mistake, or that follows from one.
  using Types = std::vector<std::optional<NodeTypes>>;

  void RecordError(const absl::Status& status) {
    if (!status.ok()) mistakes.emplace_back(status.message());
  }

  void Connect(Draft& draft, const std::vector<Node>& sources, std::vector<Node>& edges) const {
    for (const Node& source : sources) {
      if (source.state_ == this) {
        edges.push_back(source);
      } else {
        draft.status.Update(InvalidArgument("An input belongs to another builder"));
      }
    }
  }

  absl::Status Finish(int id, Types& types, NodeDef& node) const {
    const Draft& draft = drafts[id];
    RETURN_IF_ERROR(draft.status);
    const tensorflow::OpDef* signature = ops.FindSignature(node.op());
    if (signature == nullptr) return InvalidArgument("Unknown op. Link or declare a custom one");
    std::vector<EdgeType> inputs;
    for (const Node& input : draft.inputs) {
      const std::optional<NodeTypes>& source = types[input.id_];
      if (!source) return absl::OkStatus();  // Its mistake is the one to report.
      if (input.output_ < 0 || input.output_ >= source->outputs.size()) {
        return InvalidArgument("The node '", NameOf(input), "' has no output ", input.output_);
      }
      inputs.push_back(source->outputs[input.output_]);
      node.add_input(input.name());
    }
    for (const Node& control : draft.controls) node.add_input("^" + NameOf(control));
    ASSIGN_OR_RETURN(types[id], InferAndCheckAttrs(*signature, inputs, node));
    return absl::OkStatus();
  }

  const std::string& NameOf(const Node& node) const { return drafts[node.id_].def.name(); }

  OpRegistry ops;  // Only for signatures, so no built-in kernel is linked.
  std::vector<Draft> drafts;
  std::vector<std::string> mistakes;  // Those that concern no node.
};

GraphBuilder::Node GraphBuilder::Node::Named(std::string_view name) const {
  state_->drafts[id_].def.set_name(name);
  return *this;
}

GraphBuilder::Node GraphBuilder::Node::On(std::string_view device) const {
  state_->drafts[id_].def.set_device(device);
  return *this;
}

GraphBuilder::Node GraphBuilder::Node::After(const std::vector<Node>& nodes) const {
  State::Draft& draft = state_->drafts[id_];
  state_->Connect(draft, nodes, draft.controls);
  return *this;
}

GraphBuilder::Node GraphBuilder::Node::SetAttr(std::string_view name,
                                               absl::StatusOr<AttrValue> value) const {
  State::Draft& draft = state_->drafts[id_];
  if (value.ok()) {
    (*draft.def.mutable_attr())[name] = *std::move(value);
  } else {
    draft.status.Update(WithPrefix(absl::StrCat("The attr '", name, "': "), value.status()));
  }
  return *this;
}

std::string GraphBuilder::Node::name() const {
  const std::string& node = state_->NameOf(*this);
  return output_ == 0 ? node : absl::StrCat(node, ":", output_);
}

GraphBuilder::GraphBuilder() : state_(std::make_unique<State>()) {
  for (const CustomOp& op : LinkedCustomOps()) state_->RecordError(op.AddTo(state_->ops));
}

GraphBuilder::~GraphBuilder() = default;

GraphBuilder::Node GraphBuilder::Op(std::string_view op, const std::vector<Node>& inputs) {
  const int id = static_cast<int>(state_->drafts.size());
  State::Draft& draft = state_->drafts.emplace_back();
  draft.def.set_op(op);
  draft.def.set_name(absl::StrCat(op, "_", id));
  state_->Connect(draft, inputs, draft.inputs);
  return {*state_, id, 0};
}

GraphBuilder::Node GraphBuilder::Const(const Tensor& value) {
  return Op("Const").Attr("dtype", value.dtype()).Attr("value", value);
}

GraphBuilder::Node GraphBuilder::Placeholder(std::string_view name, DataType dtype,
                                             const PartialShape& shape) {
  return Op("Placeholder").Named(name).Attr("dtype", dtype).Attr("shape", shape);
}

void GraphBuilder::Declare(std::string_view signature) {
  const absl::StatusOr<tensorflow::OpDef> op = ParseOpSignature(signature);
  const tensorflow::OpDef* known = op.ok() ? state_->ops.FindSignature(op->name()) : nullptr;
  // The same code may run in a program that links the op.
  if (known != nullptr && known->SerializeAsString() == op->SerializeAsString()) return;
  state_->RecordError(state_->ops.Declare(signature));
}

absl::StatusOr<tensorflow::GraphDef> GraphBuilder::Build(int num_left_out) const {
  std::vector<std::string> mistakes = state_->mistakes;
  State::Types types(state_->drafts.size());
  absl::flat_hash_set<std::string_view> names;
  tensorflow::GraphDef graph;
  for (int id = 0; id < state_->drafts.size(); ++id) {
    const NodeDef& draft = state_->drafts[id].def;
    NodeDef node = draft;
    absl::Status status = state_->Finish(id, types, node);
    if (!names.insert(draft.name()).second) status.Update(InvalidArgument("The name is taken"));
    if (!status.ok()) {
      mistakes.push_back(
          absl::StrCat("Node '", draft.name(), "' (", draft.op(), "): ", status.message()));
    }
    if (id >= num_left_out) *graph.add_node() = std::move(node);
  }
  if (!mistakes.empty()) return InvalidArgument(absl::StrJoin(mistakes, "\n"));
  graph.mutable_versions()->set_producer(kGraphDefVersion);
  return graph;
}

absl::StatusOr<AttrValue> GraphBuilder::EncodeObject(DataType dtype) {
  AttrValue attr;
  attr.set_type(ToProto(dtype));
  return attr;
}

absl::StatusOr<AttrValue> GraphBuilder::EncodeObject(const PartialShape& shape) {
  AttrValue attr;
  EncodeShape(shape, *attr.mutable_shape());
  return attr;
}

absl::StatusOr<AttrValue> GraphBuilder::EncodeObject(const Tensor& tensor) {
  if (!tensor.has_value()) return InvalidArgument("The tensor has no value");
  AttrValue attr;
  RETURN_IF_ERROR(EncodeTensor(tensor, *attr.mutable_tensor(), TensorForm::kFields));
  return attr;
}

absl::StatusOr<AttrValue> GraphBuilder::EncodeList(
    const std::vector<absl::StatusOr<AttrValue>>& elements) {
  AttrValue attr;
  AttrValue::ListValue& list = *attr.mutable_list();
  for (const absl::StatusOr<AttrValue>& element : elements) {
    RETURN_IF_ERROR(element.status());
    if (element->has_list()) return InvalidArgument("A list cannot hold a list");
    if (element->has_b()) list.add_b(element->b());
    if (element->has_i()) list.add_i(element->i());
    if (element->has_f()) list.add_f(element->f());
    if (element->has_s()) list.add_s(element->s());
    if (element->has_type()) list.add_type(element->type());
    if (element->has_shape()) *list.add_shape() = element->shape();
    if (element->has_tensor()) *list.add_tensor() = element->tensor();
    if (element->has_func()) *list.add_func() = element->func();
  }
  return attr;
}

}  // namespace tensord
