#ifndef TENSORD_LIB_FRAMEWORK_ATTRS_H_
#define TENSORD_LIB_FRAMEWORK_ATTRS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/device.h"
#include "tensord/lib/framework/tensor.h"

namespace tensorflow {
class AttrValue;
class NameAttrList;
class NodeDef;
class OpDef;
}  // namespace tensorflow

namespace tensord {

// What a kernel's constructor may ask about its node. Defaults are filled in from the signature.
// A getter that fails returns an empty value and records the error, and the kernel is then
// discarded without being run. Valid only during the constructor.
class Attrs {
 public:
  Attrs(const tensorflow::NodeDef& node, const tensorflow::OpDef& signature, const Device& device)
      : node_(node), signature_(signature), device_(device) {}

  const std::string& node_name() const;
  const std::string& op() const;
  const Device& device() const { return device_; }

  // For a kernel that serves several ops, not all of which have the attr.
  bool Has(std::string_view name) const;

  bool Bool(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  float Float(std::string_view name) const;
  std::string String(std::string_view name) const;
  DataType Type(std::string_view name) const;
  PartialShape ShapeValue(std::string_view name) const;
  Tensor TensorValue(std::string_view name) const;
  const tensorflow::NameAttrList& Function(std::string_view name) const;

  std::vector<int64_t> Ints(std::string_view name) const;
  std::vector<float> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  std::vector<DataType> TypeList(std::string_view name) const;
  std::vector<PartialShape> Shapes(std::string_view name) const;
  std::vector<const tensorflow::NameAttrList*> Functions(std::string_view name) const;

  // Refuses the node, unless `why` is OK. The first error is kept.
  void Reject(const absl::Status& why) const { status_.Update(why); }
  const absl::Status& status() const { return status_; }

 private:
  const tensorflow::AttrValue& Get(std::string_view name) const;
  template <typename T>
  T ValueOrReject(absl::StatusOr<T> value) const;

  const tensorflow::NodeDef& node_;
  const tensorflow::OpDef& signature_;
  const Device& device_;
  mutable absl::Status status_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_ATTRS_H_
