#include "tensord/lib/kernels/strings/string_tensors.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

template <typename Strings>
double SumOfLengths(Strings strings) {
  double bytes = 0;
  for (const auto& text : strings) bytes += static_cast<double>(text.size());
  return bytes;
}

}  // namespace

absl::Status CheckTextFits(double bytes) {
  // Unlike numbers, strings are copied when they are sent.
  if (HasRoomFor(2 * bytes)) return absl::OkStatus();
  return OutOfMemory(absl::StrCat("allocating strings of ", bytes, " bytes in all"));
}

double TextBytes(const Tensor& strings) { return SumOfLengths(strings.span<std::string>()); }

absl::StatusOr<std::string_view> ReadString(const Tensor& scalar, std::string_view what) {
  if (scalar.rank() != 0) {
    return InvalidArgument(what, " must be scalar, but has shape ", scalar.shape());
  }
  return scalar.scalar<std::string>();
}

absl::StatusOr<Tensor> MakeStrings(Shape shape, absl::Span<const std::string_view> pieces) {
  RETURN_IF_ERROR(CheckTextFits(SumOfLengths(pieces)));
  ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DataType::kString, std::move(shape)));
  std::copy(pieces.begin(), pieces.end(), strings.mutable_data<std::string>());
  return strings;
}

}  // namespace tensord
