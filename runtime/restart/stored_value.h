#ifndef TENSORD_RUNTIME_RESTART_STORED_VALUE_H_
#define TENSORD_RUNTIME_RESTART_STORED_VALUE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/device.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/runtime/restart/chain_reader.h"
#include "tensord/runtime/restart/chain_writer.h"

namespace tensord {

// Any tensor as a state::Value, and the blobs that it names.

// A smaller one is stored within its Value.
inline constexpr size_t kMinBlobBytes = 4 << 10;

// Thread-safe.
class ValueWriter {
 public:
  explicit ValueWriter(ChainWriter& chain) : chain_(chain) {}

  // Before any Write. References to the variable are stored as its position among the resources.
  void AddVariable(const Variable& variable, uint32_t position) {
    positions_[&variable] = position;
  }

  // `thread` and `key` are as in ChainWriter.
  absl::Status Write(int thread, const std::string& key, const Tensor& tensor,
                     state::Value& value) const;

 private:
  absl::Status WriteReference(int thread, const std::string& key, Variable& variable,
                              state::Value& value) const;
  absl::Status WriteObjects(int thread, const std::string& key, const Tensor& tensor,
                            state::Value& value) const;

  ChainWriter& chain_;
  absl::flat_hash_map<const Variable*, uint32_t> positions_;
};

// A message as a blob, and back.
absl::StatusOr<Tensor> AsBlob(const google::protobuf::MessageLite& message);
absl::Status ParseBlob(const Tensor& blob, google::protobuf::MessageLite& message);

// For one thread at a time.
class ValueReader {
 public:
  explicit ValueReader(BlobsById blobs) : blobs_(std::move(blobs)) {}

  void AddVariable(uint32_t position, VariableRef variable) {
    variables_[position] = std::move(variable);
  }

  // It takes the value's blobs. The handles of an anonymous resource on one of `devices` own that
  // together, as they did, even from within a variant.
  absl::StatusOr<Tensor> Read(const state::Value& value, absl::Span<const Device> devices);
  absl::StatusOr<Tensor> TakeBlob(uint64_t id);
  // Whether such a handle has been read.
  bool HasOwner(const std::string& name) const { return owners_.contains(name); }

 private:
  absl::StatusOr<Tensor> ReadPlainly(const state::Value& value, absl::Span<const Device> devices);
  absl::StatusOr<Tensor> ReadObjects(const state::Value::Encoded& encoded);
  absl::StatusOr<Tensor> ReadTemporary(const state::Value::Temporary& temporary,
                                       absl::Span<const Device> devices);
  void OwnHandles(Tensor& tensor, absl::Span<const Device> devices);
  void Own(ResourceHandle& handle, absl::Span<const Device> devices);

  BlobsById blobs_;
  absl::flat_hash_map<uint32_t, VariableRef> variables_;
  absl::flat_hash_map<uint64_t, VariableRef> temporaries_;
  absl::flat_hash_map<std::string, ResourceHandle> owners_;  // By their names, which are unique.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_STORED_VALUE_H_
