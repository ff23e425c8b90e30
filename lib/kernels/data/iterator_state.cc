#include "tensord/lib/kernels/data/iterator_state.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

constexpr std::string_view kMagic = "tensord iterator\n";
constexpr int64_t kVersion = 1;

}  // namespace

IteratorState::IteratorState() : restoring_(false), written_(kMagic) {
  int64_t version = kVersion;
  Field(version);
}

IteratorState::IteratorState(std::string_view bytes) : restoring_(true), unread_(bytes) {
  if (!absl::ConsumePrefix(&unread_, kMagic)) {
    Fail(FailedPrecondition("The state of this iterator was not saved by tensord, which cannot ",
                            "resume from the format that TensorFlow writes"));
  }
  int64_t version = kVersion;
  Field(version);
  if (version != kVersion) {
    Fail(FailedPrecondition("The state of this iterator has format version ", version,
                            ", but this tensord reads version ", kVersion));
  }
}

size_t IteratorState::Count(size_t count) {
  auto value = static_cast<int64_t>(count);
  Field(value);
  if (!restoring_) return count;
  Expect(value >= 0 && static_cast<size_t>(value) <= unread_.size() / sizeof value);
  return ok() ? value : 0;
}

void IteratorState::Tag(std::string_view tag) {
  std::string saved(tag);
  Field(saved);
  if (saved == tag) return;
  Fail(FailedPrecondition("The saved iterator read another pipeline, which had '", saved,
                          "' where this one has '", tag, "'"));
}

void IteratorState::Expect(bool condition) {
  if (!condition) Fail(DataLoss("The saved iterator is damaged, or does not fit this pipeline"));
}

absl::StatusOr<std::string> IteratorState::Finish() && {
  Expect(unread_.empty());
  RETURN_IF_ERROR(status_);
  return std::move(written_);
}

void IteratorState::Field(int64_t& value) {
  if (!restoring_) {
    written_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return;
  }
  Expect(unread_.size() >= sizeof value);
  if (!ok()) return;
  std::memcpy(&value, unread_.data(), sizeof value);
  unread_.remove_prefix(sizeof value);
}

void IteratorState::Field(bool& value) {
  int64_t number = value ? 1 : 0;
  Field(number);
  value = number != 0;
}

void IteratorState::Field(std::string& value) {
  auto size = static_cast<int64_t>(value.size());
  Field(size);
  if (!restoring_) {
    written_ += value;
    return;
  }
  Expect(static_cast<size_t>(size) <= unread_.size());
  if (!ok()) return;
  value = unread_.substr(0, size);
  unread_.remove_prefix(size);
}

void IteratorState::Field(Tensor& value) {
  tensorflow::TensorProto proto;
  std::string bytes;
  if (!restoring_) {
    Fail(EncodeTensor(value, proto));
    if (!proto.SerializeToString(&bytes)) Fail(ResourceExhausted("An element exceeds 2 GiB"));
  }
  Field(bytes);
  if (!restoring_ || !ok()) return;
  Expect(proto.ParseFromString(bytes));
  absl::StatusOr<Tensor> decoded = DecodeTensor(proto);
  Expect(decoded.ok() && decoded->has_value());
  if (ok()) value = *std::move(decoded);
}

void IteratorState::Field(Element& value) {
  Size(value);
  for (Tensor& component : value) Field(component);
}

void IteratorState::Field(absl::Status& value) {
  auto code = static_cast<int64_t>(value.code());
  std::string message(value.message());
  Fields(code, message);
  Expect(code >= 0 && code <= static_cast<int64_t>(absl::StatusCode::kUnauthenticated));
  if (restoring_ && ok()) value = absl::Status(static_cast<absl::StatusCode>(code), message);
}

}  // namespace tensord
