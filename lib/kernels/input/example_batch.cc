#include "tensord/lib/kernels/input/example_batch.h"

#include <cstddef>

#include "absl/strings/escaping.h"

namespace tensord {

absl::StatusOr<ExampleBatch> ExampleBatch::Make(const Tensor& serialized, const Tensor& names) {
  if (serialized.rank() > 1) {
    return InvalidArgument("Expected serialized to be a scalar or vector, got shape: ",
                           serialized.shape());
  }
  ExampleBatch batch(serialized);
  batch.is_batched_ = serialized.rank() == 1;
  if (names.has_value() && names.num_elements() > 0) {
    if (names.shape() != serialized.shape()) {
      return InvalidArgument("Expected names to have the shape of serialized, ", serialized.shape(),
                             ", got ", names.shape());
    }
    batch.names_ = names.data<std::string>();
  }
  return batch;
}

double ExampleBatch::NanosPerExample() const {
  return size_ == 0 ? 0 : 20 + 0.5 * static_cast<double>(examples_[size_ / 2].size());
}

absl::Status ExampleBatch::Malformed(int64_t i) const {
  constexpr size_t kShownBytes = 100;
  const std::string_view bytes = examples_[i];
  return Error(i, "Index: ", i, ".  Could not parse example input, value: '",
               absl::CHexEscape(bytes.substr(0, kShownBytes)),
               bytes.size() > kShownBytes ? "'..." : "'");
}

std::string_view ExampleBatch::Name(int64_t i) const {
  if (names_ == nullptr) return "<unknown>";
  return names_[i];
}

std::string ListTypeName(DataType dtype) {
  return dtype == DataType::kString ? "bytes" : DataTypeName(dtype);
}

}  // namespace tensord
