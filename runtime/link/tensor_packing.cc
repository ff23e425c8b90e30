#include "tensord/runtime/link/tensor_packing.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/algorithm/container.h"
#include "google/protobuf/io/coded_stream.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedOutputStream;

// About a millisecond's work.
constexpr int64_t kMaxQuickElements = 100'000;
constexpr size_t kMaxQuickBytes = size_t{4} << 20;
// A smaller tensor is let through unmeasured.
constexpr size_t kMinCheckedBytes = size_t{128} << 10;

absl::StatusOr<Tensor> NewBytes(size_t size) {
  return Tensor::Allocate(DataType::kUint8, {static_cast<int64_t>(size)});
}

absl::StatusOr<Tensor> PackStrings(absl::Span<const std::string> strings) {
  size_t size = 0;
  for (const std::string& each : strings) {
    size += CodedOutputStream::VarintSize64(each.size()) + each.size();
  }
  ASSIGN_OR_RETURN(Tensor bytes, NewBytes(size));
  auto* next = bytes.mutable_data<uint8_t>();
  for (const std::string& each : strings) {
    next = CodedOutputStream::WriteVarint64ToArray(each.size(), next);
  }
  for (const std::string& each : strings) next = std::copy(each.begin(), each.end(), next);
  return bytes;
}

// protobuf's reader stops at 2 GiB.
bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

absl::Status Malformed() { return InvalidArgument("A received tensor cannot be parsed"); }

absl::StatusOr<Tensor> UnpackStrings(const Shape& shape, std::string_view sizes) {
  ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(DataType::kString, shape));
  std::string_view text = sizes;
  uint64_t size = 0;
  for (int64_t i = 0; i < value.num_elements(); ++i) {
    if (!TakeVarint(text, size)) return Malformed();
  }
  if (text.size() >= kMinCheckedBytes && !HasRoomFor(static_cast<double>(text.size()))) {
    return OutOfMemory(absl::StrCat("receiving ", text.size(), " bytes of strings"));
  }
  for (std::string& each : value.mutable_span<std::string>()) {
    if (!TakeVarint(sizes, size) || size > text.size()) return Malformed();
    each.assign(text.substr(0, size));
    text.remove_prefix(size);
  }
  if (!text.empty()) return Malformed();
  return value;
}

}  // namespace

absl::StatusOr<Tensor> PackTensor(const Tensor& value) {
  if (value.dtype() == DataType::kString) return PackStrings(value.span<std::string>());
  tensorflow::TensorProto proto;
  RETURN_IF_ERROR(EncodeTensor(value, proto));
  const size_t size = proto.ByteSizeLong();
  if (size > std::numeric_limits<int>::max()) {
    return ResourceExhausted("A ", value.dtype(), " tensor of ", size,
                             " bytes cannot cross the network: the limit is 2 GiB");
  }
  ASSIGN_OR_RETURN(Tensor bytes, NewBytes(size));
  std::ignore = proto.SerializeWithCachedSizesToArray(bytes.mutable_data<uint8_t>());
  return bytes;
}

absl::StatusOr<Tensor> UnpackTensor(DataType dtype, const Shape& shape, const Tensor& bytes) {
  return CatchExceptions([&]() -> absl::StatusOr<Tensor> {
    const std::string_view text(bytes.data(), bytes.num_bytes());
    if (dtype == DataType::kString) {
      // Each string takes a byte at least, so a small message cannot claim much memory.
      double count = 1;
      for (const int64_t dim : shape.dims()) count *= static_cast<double>(dim);
      return count > static_cast<double>(text.size()) ? Malformed() : UnpackStrings(shape, text);
    }
    tensorflow::TensorProto proto;
    if (!proto.ParseFromString(text)) return Malformed();
    return DecodeTensor(proto);
  });
}

bool IsSlowToPack(const Tensor& value) {
  if (value.num_elements() > kMaxQuickElements) return true;
  if (value.dtype() != DataType::kString) return value.dtype() == DataType::kVariant;
  const auto add = [](size_t sum, const std::string& each) { return sum + each.size(); };
  return absl::c_accumulate(value.span<std::string>(), size_t{0}, add) > kMaxQuickBytes;
}

}  // namespace tensord
