#include "tensord/lib/graph/ir/node_builder.h"

#include "absl/strings/match.h"
#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {

std::string NameSource::Next(std::string_view stem) {
  const std::string prefix = absl::StrCat("_", tag_);
  if (absl::StartsWith(stem, prefix)) stem.remove_prefix(stem.find('/') + 1);
  return absl::StrCat(prefix, count_.fetch_add(1, std::memory_order_relaxed), "/", stem);
}

NodeBuilder::NodeBuilder(std::string name, std::string_view op) {
  def_.set_name(std::move(name));
  def_.set_op(op);
}

tensorflow::AttrValue& NodeBuilder::Attr(std::string_view name) {
  return (*def_.mutable_attr())[name];
}

NodeBuilder& NodeBuilder::Type(std::string_view attr, DataType value) {
  Attr(attr).set_type(ToProto(value));
  return *this;
}

NodeBuilder& NodeBuilder::Int(std::string_view attr, int64_t value) {
  Attr(attr).set_i(value);
  return *this;
}

NodeBuilder& NodeBuilder::Bool(std::string_view attr, bool value) {
  Attr(attr).set_b(value);
  return *this;
}

NodeBuilder& NodeBuilder::String(std::string_view attr, std::string_view value) {
  Attr(attr).set_s(value);
  return *this;
}

NodeBuilder& NodeBuilder::Value(tensorflow::TensorProto value) {
  Attr("dtype").set_type(value.dtype());
  *Attr("value").mutable_tensor() = std::move(value);
  return *this;
}

NodeBuilder& NodeBuilder::Input(Output input) {
  inputs_.push_back(input);
  return *this;
}

NodeBuilder& NodeBuilder::After(absl::Span<const NodeId> controls) {
  controls_.insert(controls_.end(), controls.begin(), controls.end());
  return *this;
}

NodeBuilder& NodeBuilder::On(DeviceId device) {
  device_ = device;
  return *this;
}

NodeId NodeBuilder::AddTo(Graph& graph) {
  const NodeId id = graph.AddUnconnected(std::move(def_)).value();
  // TensorFlow 1 wants every attr, and a client gives them all.
  for (const tensorflow::OpDef::AttrDef& attr : graph[id].signature->attr()) {
    if (!attr.has_default_value()) continue;
    graph[id].MutableDef().mutable_attr()->try_emplace(attr.name(), attr.default_value());
  }
  graph[id].inputs = std::move(inputs_);
  graph[id].controls = std::move(controls_);
  graph[id].device = device_;
  return id;
}

}  // namespace tensord
