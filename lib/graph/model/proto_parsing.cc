#include "tensord/lib/graph/model/proto_parsing.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wire_format_lite.h"
#include "utf8_validity.h"

namespace tensord {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr int kMaxDepth = 100;         // That of protobuf's binary parser.
constexpr size_t kMaxComplaint = 200;  // It may quote a string of any length.

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int at_line, int at_column, std::string_view message) override {
    if (!complaint.empty()) return;
    line = at_line;
    column = at_column;
    complaint = message.substr(0, kMaxComplaint);
  }

  int line = 0;
  int column = 0;
  std::string complaint;
};

// Takes a varint off the front of `bytes`.
std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) return std::nullopt;
  bytes.remove_prefix(stream.CurrentPosition());
  return value;
}

struct WireField {
  int number = 0;
  Wire::WireType type = Wire::WIRETYPE_VARINT;
  std::string_view content;  // As much as is there. Nothing for a varint.
  bool is_cut = false;
};

// Takes a field off the front of `bytes`. Null if none can start there.
std::optional<WireField> TakeField(std::string_view& bytes) {
  constexpr size_t kLongestVarint = 10;
  WireField field;
  const auto unless_too_long = [&]() -> std::optional<WireField> {
    if (bytes.size() >= kLongestVarint) return std::nullopt;
    field.is_cut = true;
    field.content = bytes = bytes.substr(bytes.size());
    return field;
  };
  const std::optional<uint64_t> tag = TakeVarint(bytes);
  if (!tag) return unless_too_long();
  field.number = Wire::GetTagFieldNumber(*tag);
  field.type = Wire::GetTagWireType(*tag);
  if (*tag > UINT32_MAX || field.number == 0) return std::nullopt;
  uint64_t size = 0;
  if (field.type == Wire::WIRETYPE_FIXED32 || field.type == Wire::WIRETYPE_FIXED64) {
    size = field.type == Wire::WIRETYPE_FIXED32 ? 4 : 8;
  } else if (field.type == Wire::WIRETYPE_VARINT || field.type == Wire::WIRETYPE_LENGTH_DELIMITED) {
    const std::optional<uint64_t> value = TakeVarint(bytes);
    if (!value) return unless_too_long();
    if (field.type == Wire::WIRETYPE_LENGTH_DELIMITED) size = *value;
  } else {
    return std::nullopt;
  }
  field.content = bytes.substr(0, size);
  field.is_cut = field.content.size() < size;
  bytes.remove_prefix(field.content.size());
  return field;
}

bool IsWholeList(std::string_view bytes, Wire::WireType element) {
  if (element == Wire::WIRETYPE_FIXED32) return bytes.size() % 4 == 0;
  if (element == Wire::WIRETYPE_FIXED64) return bytes.size() % 8 == 0;
  while (!bytes.empty()) {
    if (!TakeVarint(bytes)) return false;
  }
  return true;
}

// Finds the fault in a binary message, of which protobuf's parser tells only that there is one.
class WireChecker {
 public:
  explicit WireChecker(std::string_view file) : file_(file) {}

  absl::Status Check(std::string_view bytes, const Descriptor& type, int depth) const {
    if (depth > kMaxDepth) return Fault(bytes, "messages nest more than ", kMaxDepth, " deep");
    while (!bytes.empty()) {
      const std::string_view start = bytes;
      const std::optional<WireField> field = TakeField(bytes);
      if (!field) return Fault(start, "no field of a ", type.name(), " can start here");
      const FieldDescriptor* known = type.FindFieldByNumber(field->number);
      const auto name = [&] {
        return known != nullptr ? absl::StrCat(type.name(), ".", known->name())
                                : absl::StrCat("a field of a ", type.name());
      };
      if (field->is_cut && depth == 0) {
        return Fault(bytes, "the file ends inside ", name(), ", which starts at byte ",
                     OffsetOf(start), "; it is truncated, or of another kind");
      }
      if (field->is_cut) return Fault(start, name(), " runs past the end of its message");
      if (known == nullptr) continue;
      if (!Fits(*field, *known))
        return Fault(start, name(), " is not a valid ", known->type_name());
      if (known->message_type() != nullptr) {
        RETURN_IF_ERROR(Check(field->content, *known->message_type(), depth + 1));
      }
    }
    return absl::OkStatus();
  }

 private:
  static bool Fits(const WireField& field, const FieldDescriptor& known) {
    const Wire::WireType wanted =
        Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(known.type()));
    if (known.is_packable() && field.type == Wire::WIRETYPE_LENGTH_DELIMITED) {
      return IsWholeList(field.content, wanted);
    }
    return field.type == wanted && (known.type() != FieldDescriptor::TYPE_STRING ||
                                    utf8_range::IsStructurallyValid(field.content));
  }

  int64_t OffsetOf(std::string_view place) const { return place.data() - file_.data(); }

  template <typename... Parts>
  absl::Status Fault(std::string_view place, const Parts&... parts) const {
    return InvalidArgument("byte ", OffsetOf(place), ": ", parts...);
  }

  const std::string_view file_;
};

}  // namespace

absl::Status ParseTextProto(std::string_view text, google::protobuf::Message& message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxDepth);
  if (parser.ParseFromString(text, &message)) return absl::OkStatus();
  const bool is_at_end = error.line == std::count(text.begin(), text.end(), '\n') &&
                         error.column >= text.substr(text.rfind('\n') + 1).size();
  return InvalidArgument(
      "line ", error.line + 1, ", column ", error.column + 1, ": ",
      is_at_end ? "the file ends inside a field; it is truncated, or lacks a closing brace"
                : error.complaint);
}

absl::Status ParseBinaryProto(std::string_view bytes, google::protobuf::Message& message) {
  RETURN_IF_ERROR(WireChecker(bytes).Check(bytes, *message.GetDescriptor(), 0));
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return InvalidArgument("it is not a valid ", message.GetDescriptor()->name());
}

std::optional<std::string_view> PeekField(std::string_view bytes, int number) {
  while (!bytes.empty()) {
    const std::optional<WireField> field = TakeField(bytes);
    if (!field) break;
    if (field->number == number && field->type == Wire::WIRETYPE_LENGTH_DELIMITED) {
      return field->content;
    }
  }
  return std::nullopt;
}

}  // namespace tensord
