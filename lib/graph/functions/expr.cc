#include "tensord/lib/graph/functions/expr.h"

#include <string>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/attr_inference.h"

namespace tensord {

DataType Expr::dtype() const { return builder->TypeOf(output); }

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

Expr ExprBuilder::Add(std::string_view op, const Exprs& inputs, absl::Span<const NamedAttr> attrs) {
  if (!status_.ok()) return {this, {}};
  const absl::StatusOr<NodeId> id = TryToAdd(op, inputs, attrs);
  status_ = WithPrefix(absl::StrCat(op, ": "), id.status());
  return {this, {id.value_or(0), 0}};
}

absl::StatusOr<NodeId> ExprBuilder::TryToAdd(std::string_view op, const Exprs& inputs,
                                             absl::Span<const NamedAttr> attrs) {
  tensorflow::NodeDef def;
  def.set_name(names_.Next(op));
  def.set_op(op);
  for (const NamedAttr& attr : attrs) (*def.mutable_attr())[std::string(attr.name)] = attr.value;
  std::vector<EdgeType> types;
  for (const Expr& input : inputs) types.push_back(graph_.type(input.output));
  RETURN_IF_ERROR(InferAndCheckAttrs(*graph_.ops().FindSignature(op), types, def).status());
  ASSIGN_OR_RETURN(const NodeId id, graph_.AddUnconnected(std::move(def)));
  for (const Expr& input : inputs) graph_[id].inputs.push_back(input.output);
  return id;
}

Expr ExprBuilder::Constant(const Tensor& value) {
  tensorflow::AttrValue encoded;
  status_.Update(EncodeTensor(value, *encoded.mutable_tensor()));
  return Add("Const", {}, {{"dtype", value.dtype()}, {"value", encoded}});
}

DataType ExprBuilder::TypeOf(Output output) const {
  return status_.ok() ? graph_.type(output).dtype : DataType::kInvalid;
}

Expr Op(std::string_view op, const Exprs& inputs, absl::Span<const NamedAttr> attrs) {
  return inputs.front().builder->Add(op, inputs, attrs);
}

Expr CastTo(Expr x, DataType dtype) {
  return x.dtype() == dtype ? x : Op("Cast", {x}, {{"DstT", dtype}});
}

Expr Number(float value, Expr like) {
  return CastTo(like.builder->Constant(Tensor::Scalar(value)), like.dtype());
}

Expr operator+(Expr a, Expr b) { return Op("AddV2", {a, b}); }
Expr operator-(Expr a, Expr b) { return Op("Sub", {a, b}); }
Expr operator*(Expr a, Expr b) { return Op("Mul", {a, b}); }
Expr operator/(Expr a, Expr b) { return Op("RealDiv", {a, b}); }
Expr operator-(Expr x) { return Op("Neg", {x}); }

}  // namespace tensord
