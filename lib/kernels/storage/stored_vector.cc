#include "tensord/lib/kernels/storage/stored_vector.h"

#include <string>
#include <string_view>

#include "tensord/lib/kernels/storage/streamed_tensor.h"

namespace tensord {
namespace {

constexpr size_t kFirstBytes = 64;

class StoredVector final : public TensorToRestore {
 public:
  StoredVector(std::shared_ptr<OpenCheckpoint> checkpoint, BundleReader::Stored stored)
      : checkpoint_(std::move(checkpoint)), stored_(std::move(stored)) {}

  absl::Status Verify() {
    return Read([&](std::string_view bytes) {
      first_bytes_.append(bytes.substr(0, kFirstBytes - first_bytes_.size()));
      return absl::OkStatus();
    });
  }

  int64_t size() const override { return stored_.shape[0]; }
  std::string_view first_bytes() const override { return first_bytes_; }

  // A tensor that was saved whole comes in order.
  absl::Status Read(absl::FunctionRef<absl::Status(std::string_view)> sink) const override {
    const MutexLock lock(checkpoint_->mu);
    return checkpoint_->reader.Stream(
        stored_, TensorSlice(stored_.shape),
        [&](int64_t /*offset*/, std::string_view bytes) { return sink(bytes); });
  }

 private:
  const std::shared_ptr<OpenCheckpoint> checkpoint_;
  const BundleReader::Stored stored_;
  std::string first_bytes_;
};

}  // namespace

absl::StatusOr<Tensor> StreamFrom(std::shared_ptr<OpenCheckpoint> checkpoint,
                                  const BundleReader::Stored& stored) {
  if (stored.shape.rank() != 1 || !stored.entry.slices().empty()) {
    return InvalidArgument(stored.name, " is no part of a table: it is not one whole vector");
  }
  auto vector = std::make_shared<StoredVector>(std::move(checkpoint), stored);
  RETURN_IF_ERROR(vector->Verify());
  return Tensor::Scalar(Variant(std::move(vector)));
}

}  // namespace tensord
