#include "tensord/lib/io/tensor_slice.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/numeric/bits.h"
#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensord/protobuf/tensor_bundle.pb.h"

namespace tensord {
namespace {

// A key is a tuple in Google's "ordered code", whose bytes sort as the values do.

void AppendBigEndian(absl::uint128 bits, int bytes, std::string& key) {
  while (bytes-- > 0) key += static_cast<char>(bits >> (8 * bytes));
}

// Its length in bytes, then those bytes.
void AppendUnsigned(uint64_t number, std::string& key) {
  const int bytes = (absl::bit_width(number) + 7) / 8;
  key += static_cast<char>(bytes);
  AppendBigEndian(number, bytes, key);
}

// Two's complement in n bytes, of which the first n bits are inverted.
void AppendSigned(int64_t number, std::string& key) {
  const int bytes = absl::bit_width(static_cast<uint64_t>(number < 0 ? ~number : number)) / 7 + 1;
  const absl::uint128 marker = absl::uint128((1U << bytes) - 1) << (7 * bytes);
  AppendBigEndian(absl::uint128(number) ^ marker, bytes, key);
}

void AppendText(std::string_view text, std::string& key) {
  for (const char c : text) {
    key += c;
    if (c == '\x00' || c == '\xFF') key += static_cast<char>(~c);
  }
  key += {'\x00', '\x01'};
}

Shape Repeated(int64_t value, int count) { return Shape(std::vector<int64_t>(count, value)); }

// INTERNAL, here and for the bounds, is stock's code.
absl::Status CheckRank(const Shape& whole, int64_t rank) {
  if (rank == whole.rank()) return absl::OkStatus();
  return Internal("Mismatching ranks: a slice has ", rank, " axes, but its tensor is ", whole);
}

}  // namespace

TensorSlice::TensorSlice(const Shape& whole)
    : whole_(whole),
      shape_(whole),
      start_(Repeated(0, whole.rank())),
      stated_length_(Repeated(kWholeAxis, whole.rank())) {}

absl::StatusOr<TensorSlice> TensorSlice::Parse(std::string_view spec) {
  const auto malformed = [&] {
    return InvalidArgument("Want a shape and a slice such as '10 4 2,3:-', got '", spec, "'");
  };
  std::vector<std::string_view> words = absl::StrSplit(spec, ' ');
  const std::vector<std::string_view> extents =
      absl::StrSplit(words.back(), ':', absl::SkipEmpty());
  words.pop_back();
  Shape whole = Repeated(0, static_cast<int>(words.size()));
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (!absl::SimpleAtoi(words[axis], &whole[axis])) return malformed();
  }
  if (words.empty() || whole.num_elements() < 0) return malformed();
  tensorflow::TensorSliceProto proto;
  for (const std::string_view text : extents) {
    tensorflow::TensorSliceProto::Extent& extent = *proto.add_extent();
    if (text == "-") continue;
    const std::vector<std::string_view> numbers = absl::StrSplit(text, ',');
    int64_t start = 0;
    int64_t length = 0;
    if (numbers.size() != 2 || !absl::SimpleAtoi(numbers[0], &start) ||
        !absl::SimpleAtoi(numbers[1], &length) || start < 0 || length <= 0) {
      return malformed();
    }
    extent.set_start(start);
    extent.set_length(length);
  }
  return FromProto(whole, proto);
}

absl::StatusOr<TensorSlice> TensorSlice::FromProto(const Shape& whole,
                                                   const tensorflow::TensorSliceProto& proto) {
  RETURN_IF_ERROR(CheckRank(whole, proto.extent_size()));
  TensorSlice slice(whole);
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const tensorflow::TensorSliceProto::Extent& extent = proto.extent(axis);
    if (extent.has_length()) RETURN_IF_ERROR(slice.Restrict(axis, extent.start(), extent.length()));
  }
  return slice;
}

void TensorSlice::ToProto(tensorflow::TensorSliceProto& proto) const {
  for (int axis = 0; axis < whole_.rank(); ++axis) {
    tensorflow::TensorSliceProto::Extent& extent = *proto.add_extent();
    if (stated_length_[axis] == kWholeAxis) continue;
    extent.set_start(start_[axis]);
    extent.set_length(shape_[axis]);
  }
}

absl::Status TensorSlice::Restrict(int axis, int64_t start, int64_t length) {
  if (start < 0 || length < 0 || length > whole_[axis] - start) {
    return Internal("The slice ", start, ",", length, " is out of bounds for axis ", axis, " of ",
                    whole_);
  }
  start_[axis] = start;
  shape_[axis] = stated_length_[axis] = length;
  return absl::OkStatus();
}

std::string TensorSlice::Key(std::string_view name) const {
  std::string key;
  AppendUnsigned(0, key);
  AppendText(name, key);
  AppendUnsigned(whole_.rank(), key);
  for (int axis = 0; axis < whole_.rank(); ++axis) {
    AppendSigned(start_[axis], key);
    AppendSigned(stated_length_[axis], key);
  }
  return key;
}

int64_t TensorSlice::CommonLength(const TensorSlice& other, int axis) const {
  const int64_t end =
      std::min(start_[axis] + shape_[axis], other.start_[axis] + other.shape_[axis]);
  return std::max<int64_t>(end - std::max(start_[axis], other.start_[axis]), 0);
}

int64_t TensorSlice::CountCommonElements(const TensorSlice& other) const {
  int64_t count = 1;
  for (int axis = 0; axis < whole_.rank(); ++axis) count *= CommonLength(other, axis);
  return count;
}

absl::Status TensorSlice::ForEachCommonRun(
    const TensorSlice& other, absl::FunctionRef<absl::Status(const Run&)> visit) const {
  const int64_t total = CountCommonElements(other);
  // A run spans the last axes that both slices have alike, and one more.
  int64_t run_length = 1;
  for (int axis = whole_.rank() - 1; axis >= 0; --axis) {
    const int64_t length = CommonLength(other, axis);
    run_length *= length;
    if (length != shape_[axis] || length != other.shape_[axis]) break;
  }
  for (int64_t first = 0; first < total; first += run_length) {
    Run run = {0, 0, run_length};
    int64_t from_stride = 1;
    int64_t to_stride = 1;
    int64_t rest = first;
    for (int axis = whole_.rank() - 1; axis >= 0; --axis) {
      const int64_t length = CommonLength(other, axis);
      const int64_t position = std::max(start_[axis], other.start_[axis]) + rest % length;
      rest /= length;
      run.from += (position - start_[axis]) * from_stride;
      run.to += (position - other.start_[axis]) * to_stride;
      from_stride *= shape_[axis];
      to_stride *= other.shape_[axis];
    }
    RETURN_IF_ERROR(visit(run));
  }
  return absl::OkStatus();
}

}  // namespace tensord
