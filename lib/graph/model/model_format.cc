#include "tensord/lib/graph/model/model_format.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/model/proto_parsing.h"
#include "tensord/protobuf/saved_model.pb.h"

namespace tensord {
namespace {

using Kind = ModelFormat::Kind;

constexpr std::string_view kCheckpointIndexEnd = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
constexpr std::string_view kIsUtf16 = "it is UTF-16 text; save it as UTF-8";
constexpr std::string_view kIsKeras =
    "it is a zip or HDF5 file; export a Keras model as a SavedModel";

constexpr struct {
  std::string_view start;
  std::string_view complaint;
} kOtherFormats[] = {
    {"\xFF\xFE", kIsUtf16},
    {"\xFE\xFF", kIsUtf16},
    {"PK\x03\x04", kIsKeras},
    {"\x89HDF", kIsKeras},
    {"\x1F\x8B", "it is compressed with gzip; unpack it"},
    {"model_checkpoint_path:", kIsCheckpoint},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
};

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool IsBinaryByte(char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); }

// Without a byte-order mark: ASCII in which every other byte is zero.
bool IsBareUtf16(std::string_view bytes) {
  const auto has_ascii_at = [&](int at) {
    return !IsBinaryByte(bytes[at]) && !IsBinaryByte(bytes[at + 2]) && bytes[1 - at] == 0 &&
           bytes[3 - at] == 0;
  };
  return bytes.size() >= 4 && (has_ascii_at(0) || has_ascii_at(1));
}

// The name of the field with which text begins, or empty. A binary graph begins with a line feed
// and a length, which may pass for one letter but not for two.
std::string_view FirstFieldName(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  while (absl::StartsWith(text, "#")) {
    text = absl::StripLeadingAsciiWhitespace(text.substr(std::min(text.find('\n'), text.size())));
  }
  const size_t length = std::find_if_not(text.begin(), text.end(), IsNameCharacter) - text.begin();
  const std::string_view rest = absl::StripLeadingAsciiWhitespace(text.substr(length));
  const bool is_field = length >= 2 && !rest.empty() && absl::StrContains(":{<", rest.front());
  return is_field ? text.substr(0, length) : "";
}

// The three messages have no field name in common.
Kind KindOfText(std::string_view first_field) {
  const auto is_in = [&](const google::protobuf::Descriptor* type) {
    return type->FindFieldByName(first_field) != nullptr || type->IsReservedName(first_field);
  };
  if (is_in(tensorflow::SavedModel::descriptor())) return Kind::kSavedModel;
  return is_in(tensorflow::MetaGraphDef::descriptor()) ? Kind::kMetaGraph : Kind::kGraph;
}

// Field 2 of a node is the name of an op. That of the messages it could be confused with is a
// message, whose first byte is no letter.
bool StartsWithNode(std::string_view graph) {
  const std::string_view op = PeekField(PeekField(graph, 1).value_or(""), 2).value_or("");
  return !op.empty() && IsNameCharacter(op.front());
}

// Their fields 1 and 2 are: nodes and library; information and graph; version and meta graphs.
Kind KindOfBinary(std::string_view bytes) {
  constexpr char kNumberInField1 = 0x08;
  if (bytes.front() == kNumberInField1) return Kind::kSavedModel;
  if (StartsWithNode(bytes)) return Kind::kGraph;
  const std::string_view second = PeekField(bytes, 2).value_or("");
  if (PeekField(bytes, 1).has_value() || StartsWithNode(second)) return Kind::kMetaGraph;
  return StartsWithNode(PeekField(second, 2).value_or("")) ? Kind::kSavedModel : Kind::kGraph;
}

}  // namespace

absl::StatusOr<ModelFormat> ModelFormat::Of(std::string_view bytes) {
  const std::string_view visible = absl::StripLeadingAsciiWhitespace(bytes);
  if (visible.empty()) return InvalidArgument("it is empty");
  for (const auto& [start, complaint] : kOtherFormats) {
    if (absl::StartsWith(bytes, start)) return InvalidArgument(complaint);
  }
  if (absl::EndsWith(bytes, kCheckpointIndexEnd)) return InvalidArgument(kIsCheckpoint);
  if (IsBareUtf16(bytes)) return InvalidArgument(kIsUtf16);

  const std::string_view first_field = FirstFieldName(bytes);
  if (first_field.empty() && std::any_of(bytes.begin(), bytes.end(), IsBinaryByte)) {
    return ModelFormat{KindOfBinary(bytes), false};
  }
  if (visible.front() == '{' || visible.front() == '[') {
    return InvalidArgument("it is JSON; want protobuf's binary or text format");
  }
  return ModelFormat{KindOfText(first_field), true};
}

}  // namespace tensord
