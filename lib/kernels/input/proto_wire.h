// The values of one field of a protocol buffer, between its bytes and a tensor of the field's
// natural type (proto_schema.h). Parsing a message by its type would change the bytes of the
// messages in it, and take a proto3 field that holds zero for one that is absent.
#ifndef TENSORD_LIB_KERNELS_INPUT_PROTO_WIRE_H_
#define TENSORD_LIB_KERNELS_INPUT_PROTO_WIRE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Collects a field from a batch of messages.
class FieldColumn {
 public:
  explicit FieldColumn(const google::protobuf::FieldDescriptor& field) : field_(&field) {}

  // Returns how many values the message has. Of a field that is not repeated, the last counts.
  absl::StatusOr<int64_t> AddMessage(const google::protobuf::UnknownFieldSet& message);

  // `batch` has an element for each message. The result has one more axis, of at least one
  // position, which is padded with the field's default.
  absl::StatusOr<Tensor> Finish(Shape batch) &&;

 private:
  absl::Status AddValues(const google::protobuf::UnknownField& entry);
  int64_t size() const { return static_cast<int64_t>(numbers_.size() + strings_.size()); }

  const google::protobuf::FieldDescriptor* field_;
  std::vector<uint64_t> numbers_;  // An element is the low bytes of one.
  std::vector<std::string> strings_;
  std::vector<int64_t> counts_;
};

// Adds the elements [begin, end) of `values` to `message`.
absl::Status AddField(const google::protobuf::FieldDescriptor& field, const Tensor& values,
                      int64_t begin, int64_t end, google::protobuf::UnknownFieldSet& message);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_PROTO_WIRE_H_
