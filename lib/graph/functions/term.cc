#include "tensord/lib/graph/functions/term.h"

#include <string>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/attr_inference.h"

namespace tensord {

DataType Term::dtype() const { return writer->TypeOf(output); }

NamedAttr::NamedAttr(std::string_view name, tensorflow::AttrValue value)
    : name(name), value(std::move(value)) {}
NamedAttr::NamedAttr(std::string_view name, bool value) : name(name) { this->value.set_b(value); }
NamedAttr::NamedAttr(std::string_view name, int64_t value) : name(name) {
  this->value.set_i(value);
}
NamedAttr::NamedAttr(std::string_view name, DataType value) : name(name) {
  this->value.set_type(ToProto(value));
}
NamedAttr::NamedAttr(std::string_view name, absl::Span<const DataType> values) : name(name) {
  for (const DataType dtype : values) value.mutable_list()->add_type(ToProto(dtype));
}

Term TermWriter::Add(std::string_view op, const Terms& inputs, absl::Span<const NamedAttr> attrs) {
  if (!status_.ok()) return {this, {}};
  const absl::StatusOr<NodeId> id = TryToAdd(op, inputs, attrs);
  status_ = WithPrefix(absl::StrCat(op, ": "), id.status());
  return {this, {id.value_or(0), 0}};
}

absl::StatusOr<NodeId> TermWriter::TryToAdd(std::string_view op, const Terms& inputs,
                                            absl::Span<const NamedAttr> attrs) {
  tensorflow::NodeDef def;
  def.set_name(names_.Next(op));
  def.set_op(op);
  for (const NamedAttr& attr : attrs) (*def.mutable_attr())[std::string(attr.name)] = attr.value;
  std::vector<EdgeType> types;
  for (const Term& input : inputs) types.push_back(graph_.type(input.output));
  RETURN_IF_ERROR(InferAndCheckAttrs(*graph_.ops().FindSignature(op), types, def).status());
  ASSIGN_OR_RETURN(const NodeId id, graph_.AddUnconnected(std::move(def)));
  for (const Term& input : inputs) graph_[id].inputs.push_back(input.output);
  return id;
}

Term TermWriter::Constant(const Tensor& value) {
  tensorflow::AttrValue encoded;
  status_.Update(EncodeTensor(value, *encoded.mutable_tensor()));
  return Add("Const", {}, {{"dtype", value.dtype()}, {"value", encoded}});
}

DataType TermWriter::TypeOf(Output output) const {
  return status_.ok() ? graph_.type(output).dtype : DataType::kInvalid;
}

Term Op(std::string_view op, const Terms& inputs, absl::Span<const NamedAttr> attrs) {
  return inputs.front().writer->Add(op, inputs, attrs);
}

Term CastTo(Term x, DataType dtype) {
  return x.dtype() == dtype ? x : Op("Cast", {x}, {{"DstT", dtype}});
}

Term Number(float value, Term like) {
  return CastTo(like.writer->Constant(Tensor::Scalar(value)), like.dtype());
}

Term operator+(Term a, Term b) { return Op("AddV2", {a, b}); }
Term operator-(Term a, Term b) { return Op("Sub", {a, b}); }
Term operator*(Term a, Term b) { return Op("Mul", {a, b}); }
Term operator/(Term a, Term b) { return Op("RealDiv", {a, b}); }
Term operator-(Term x) { return Op("Neg", {x}); }

}  // namespace tensord
