#ifndef TENSORD_LIB_KERNELS_INPUT_PROTO_SCHEMA_H_
#define TENSORD_LIB_KERNELS_INPUT_PROTO_SCHEMA_H_

#include <memory>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/dynamic_message.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

// The type that holds a field's values as they are. A message is held as its bytes.
DataType NaturalType(const google::protobuf::FieldDescriptor& field);
// That type, or the same kind of number in 64 bits.
bool CanHold(DataType dtype, const google::protobuf::FieldDescriptor& field);

// Some fields of a type of message, by a node's attrs `descriptor_source`, `message_type` and
// `field_names`. Thread-safe.
class ProtoSchema {
 public:
  explicit ProtoSchema(const Attrs& attrs);

  // Call it before the others. Until it has succeeded once, it may block on a file.
  absl::Status Load(const Cancellation& cancellation) const ABSL_LOCKS_EXCLUDED(mu_);

  const std::vector<const google::protobuf::FieldDescriptor*>& fields() const {
    return loaded_->fields;
  }
  const google::protobuf::Message& prototype() const { return *loaded_->prototype; }

 private:
  struct Loaded {
    google::protobuf::DescriptorPool pool;
    google::protobuf::DynamicMessageFactory factory;
    const google::protobuf::Message* prototype = nullptr;
    std::vector<const google::protobuf::FieldDescriptor*> fields;
  };

  bool is_local() const { return source_.empty() || source_ == "local://"; }
  absl::Status ReadDescriptors(const Cancellation& cancellation, Loaded& loaded) const;
  absl::Status FindFields(Loaded& loaded) const;

  const std::string source_;
  const std::string type_name_;
  const std::vector<std::string> field_names_;
  mutable Mutex mu_;
  mutable std::unique_ptr<const Loaded> loaded_;  // Set once, under `mu_`.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_PROTO_SCHEMA_H_
