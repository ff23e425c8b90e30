#include "tensord/lib/framework/attrs.h"

#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

const std::string& Attrs::node_name() const { return node_.name(); }
const std::string& Attrs::op() const { return node_.op(); }

bool Attrs::Has(std::string_view name) const {
  return FindAttr(node_, signature_, name) != nullptr;
}

const tensorflow::AttrValue& Attrs::Get(std::string_view name) const {
  if (const tensorflow::AttrValue* value = FindAttr(node_, signature_, name)) return *value;
  Reject(InvalidArgument("NodeDef missing attr '", name, "'"));
  return tensorflow::AttrValue::default_instance();
}

template <typename T>
T Attrs::ValueOrReject(absl::StatusOr<T> value) const {
  Reject(value.status());
  return std::move(value).value_or(T());
}

bool Attrs::Bool(std::string_view name) const { return Get(name).b(); }
int64_t Attrs::Int(std::string_view name) const { return Get(name).i(); }
float Attrs::Float(std::string_view name) const { return Get(name).f(); }
std::string Attrs::String(std::string_view name) const { return Get(name).s(); }
DataType Attrs::Type(std::string_view name) const { return FromProto(Get(name).type()); }

PartialShape Attrs::ShapeValue(std::string_view name) const {
  return ValueOrReject(DecodePartialShape(Get(name).shape()));
}

Tensor Attrs::TensorValue(std::string_view name) const {
  return ValueOrReject(DecodeTensor(Get(name).tensor()));
}

const tensorflow::NameAttrList& Attrs::Function(std::string_view name) const {
  return Get(name).func();
}

std::vector<int64_t> Attrs::Ints(std::string_view name) const {
  const auto& values = Get(name).list().i();
  return {values.begin(), values.end()};
}

std::vector<float> Attrs::Floats(std::string_view name) const {
  const auto& values = Get(name).list().f();
  return {values.begin(), values.end()};
}

std::vector<std::string> Attrs::Strings(std::string_view name) const {
  const auto& values = Get(name).list().s();
  return {values.begin(), values.end()};
}

std::vector<DataType> Attrs::TypeList(std::string_view name) const {
  std::vector<DataType> types;
  for (const int type : Get(name).list().type()) types.push_back(FromProto(type));
  return types;
}

std::vector<PartialShape> Attrs::Shapes(std::string_view name) const {
  std::vector<PartialShape> shapes;
  for (const auto& shape : Get(name).list().shape()) {
    shapes.push_back(ValueOrReject(DecodePartialShape(shape)));
  }
  return shapes;
}

std::vector<const tensorflow::NameAttrList*> Attrs::Functions(std::string_view name) const {
  std::vector<const tensorflow::NameAttrList*> functions;
  for (const auto& function : Get(name).list().func()) functions.push_back(&function);
  return functions;
}

}  // namespace tensord
