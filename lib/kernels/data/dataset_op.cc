#include "tensord/lib/kernels/data/dataset_op.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

const tensorflow::OpDef& StockSignature(std::string_view op) {
  static const absl::NoDestructor<OpRegistry> stock;
  const tensorflow::OpDef* const signature = stock->FindSignature(op);
  return signature != nullptr ? *signature : tensorflow::OpDef::default_instance();
}

void CopyAttr(const Attrs& attrs, const std::string& name, std::string_view type,
              tensorflow::AttrValue& value) {
  if (type == "int") return value.set_i(attrs.Int(name));
  if (type == "bool") return value.set_b(attrs.Bool(name));
  if (type == "float") return value.set_f(attrs.Float(name));
  if (type == "string") return value.set_s(attrs.String(name));
  if (type == "type") return value.set_type(ToProto(attrs.Type(name)));
  if (type == "func") return value.mutable_func()->CopyFrom(attrs.Function(name));
  tensorflow::AttrValue::ListValue& list = *value.mutable_list();
  for (const int64_t each : attrs.Ints(name)) list.add_i(each);
  for (const std::string& each : attrs.Strings(name)) list.add_s(each);
  for (const DataType each : attrs.TypeList(name)) list.add_type(ToProto(each));
  for (const PartialShape& each : attrs.Shapes(name)) EncodeShape(each, *list.add_shape());
  for (const tensorflow::NameAttrList* each : attrs.Functions(name)) *list.add_func() = *each;
}

std::shared_ptr<const Dataset::Kind> ReadKind(const Attrs& attrs,
                                              const tensorflow::OpDef& signature) {
  auto kind = std::make_shared<Dataset::Kind>();
  kind->node.set_name(attrs.node_name());
  kind->node.set_op(attrs.op());
  for (const tensorflow::OpDef::AttrDef& attr : signature.attr()) {
    CopyAttr(attrs, attr.name(), attr.type(), (*kind->node.mutable_attr())[attr.name()]);
  }
  if (attrs.Has("Tvalues")) {  // The slices of a sparse tensor.
    kind->types = {DataType::kInt64, attrs.Type("Tvalues"), DataType::kInt64};
    kind->shapes = {Shape{-1, -1}, Shape{-1}, Shape{-1}};
  } else if (attrs.Has("output_shapes")) {
    kind->types = attrs.TypeList(attrs.Has("Toutput_types") ? "Toutput_types" : "output_types");
    kind->shapes = attrs.Shapes("output_shapes");
  } else {
    kind->types = {DataType::kString};
    kind->shapes = {Shape()};
  }
  if (kind->types.size() != kind->shapes.size()) {
    attrs.Reject(InvalidArgument("output_types and output_shapes must have the same length"));
  }
  return kind;
}

}  // namespace

DatasetNode::DatasetNode(const Attrs& attrs)
    : signature_(StockSignature(attrs.op())), kind_(ReadKind(attrs, signature_)) {
  int begin = 0;
  for (const tensorflow::OpDef::ArgDef& input : signature_.input_arg()) {
    int size = 1;
    if (!input.number_attr().empty()) size = static_cast<int>(attrs.Int(input.number_attr()));
    if (!input.type_list_attr().empty()) {
      size = static_cast<int>(attrs.TypeList(input.type_list_attr()).size());
    }
    inputs_[input.name()] = {begin, size};
    const bool is_dataset =
        input.type() == tensorflow::DT_VARIANT && absl::StrContains(input.name(), "dataset");
    if (begin == num_sources_ && is_dataset) num_sources_ += size;
    begin += size;
  }
  for (const tensorflow::OpDef::AttrDef& attr : signature_.attr()) {
    if (attr.type() == "func") functions_.try_emplace(attr.name(), attrs.Function(attr.name()));
  }
}

DatasetArgs::DatasetArgs(const DatasetNode& node, Context& context)
    : node_(node), context_(context), attrs_(node.kind_->node, node.signature_, context.device()) {
  if (context.step().functions == nullptr) {
    Reject(FailedPrecondition("A dataset cannot be made outside a step"));
    return;
  }
  definition_.kind = node.kind_;
  definition_.inputs.assign(context.inputs().begin(), context.inputs().end());
  if (!node.functions_.empty()) definition_.library = context.step().functions->library();
  for (int i = 0; i < node.num_sources_; ++i) {
    absl::StatusOr<DatasetPtr> source =
        UnwrapDataset(context.step(), context.device(), context.input(i));
    if (!source.ok()) {
      Reject(source.status());
      return;
    }
    definition_.inputs[i] = WrapDataset(*source);  // It may have come encoded.
    definition_.sources.push_back(*std::move(source));
  }
  const absl::StatusOr<int> depth = DepthAbove(definition_.inputs);
  Reject(depth.status());
  definition_.depth = depth.value_or(0);
}

absl::Span<const Tensor> DatasetArgs::List(std::string_view input) const {
  const auto found = node_.inputs_.find(input);
  if (found == node_.inputs_.end()) return {};
  return context_.inputs().subspan(found->second.begin, found->second.size);
}

const Tensor* DatasetArgs::Scalar(std::string_view input) const {
  const Tensor& tensor = Input(input);
  Require(tensor.rank() == 0, input, " must be a scalar, but has shape ", tensor.shape());
  return tensor.rank() == 0 ? &tensor : nullptr;
}

const Tensor& DatasetArgs::Vector(std::string_view input) const {
  const Tensor& tensor = Input(input);
  Require(tensor.rank() <= 1, "`", input, "` must be a scalar or a vector, but has shape ",
          tensor.shape());
  return tensor;
}

int64_t DatasetArgs::Int(std::string_view input) const {
  const Tensor* const scalar = Scalar(input);
  return scalar != nullptr ? Integers(*scalar)[0] : 0;
}

float DatasetArgs::Float(std::string_view input) const {
  const Tensor* const scalar = Scalar(input);
  return scalar != nullptr ? scalar->scalar<float>() : 0;
}

std::string DatasetArgs::String(std::string_view input) const {
  const Tensor* const scalar = Scalar(input);
  return scalar != nullptr ? scalar->scalar<std::string>() : "";
}

bool DatasetArgs::Flag(std::string_view input) const {
  const Tensor* const scalar = Has(input) ? Scalar(input) : nullptr;
  return scalar != nullptr && scalar->scalar<bool>();
}

std::vector<std::string> DatasetArgs::Strings(std::string_view input) const {
  const absl::Span<const std::string> values = Vector(input).span<std::string>();
  return {values.begin(), values.end()};
}

std::vector<int64_t> DatasetArgs::Ints(std::string_view input) const {
  const absl::Span<const int64_t> values = Vector(input).span<int64_t>();
  return {values.begin(), values.end()};
}

DatasetFunction DatasetArgs::Function(std::string_view attr,
                                      std::string_view captured_input) const {
  return {node_.functions_.at(attr), context_.step().functions->library(), List(captured_input)};
}

}  // namespace tensord
