#include "tensord/lib/framework/op_signature.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/text_format.h"
#include "re2/re2.h"

namespace tensord {
namespace {

using tensorflow::OpDef;

std::vector<std::string_view> Items(std::string_view list) {
  return absl::StrSplit(list, ';', absl::SkipWhitespace());
}

// Takes "int" from "list(int)".
bool ConsumeList(std::string_view& kind) {
  return absl::ConsumePrefix(&kind, "list(") && absl::ConsumeSuffix(&kind, ")");
}

absl::Status ParseAttr(std::string_view text, OpDef::AttrDef& attr) {
  static const LazyRE2 kPattern = {
      R"(\s*(\w+): ([\w()]+)(?: in (\[.*?\]))?(?: >= (-?\d+))?(?: = (.+?))?\s*)"};
  std::string_view allowed, minimum, default_value;
  if (!RE2::FullMatch(text, *kPattern, attr.mutable_name(), attr.mutable_type(), &allowed, &minimum,
                      &default_value)) {
    return InvalidArgument("Cannot read the attr '", text, "'");
  }
  if (!allowed.empty()) {
    std::string_view element = attr.type();
    ConsumeList(element);
    ASSIGN_OR_RETURN(*attr.mutable_allowed_values(),
                     ParseAttrValue(absl::StrCat("list(", element, ")"), allowed));
  }
  if (int64_t value = 0; absl::SimpleAtoi(minimum, &value)) {
    attr.set_has_minimum(true);
    attr.set_minimum(value);
  }
  if (!default_value.empty()) {
    ASSIGN_OR_RETURN(*attr.mutable_default_value(), ParseAttrValue(attr.type(), default_value));
  }
  return absl::OkStatus();
}

absl::Status ParseArg(std::string_view text, const OpDef& op, OpDef::ArgDef& arg) {
  static const LazyRE2 kPattern = {R"(\s*(\w+): (Ref\()?(?:(\w+) \* )?(\w+)\)?\s*)"};
  std::string_view ref;
  std::string type;
  if (!RE2::FullMatch(text, *kPattern, arg.mutable_name(), &ref, arg.mutable_number_attr(),
                      &type)) {
    return InvalidArgument("Cannot read the argument '", text, "'");
  }
  arg.set_is_ref(!ref.empty());
  for (const OpDef::AttrDef& attr : op.attr()) {
    if (attr.name() != type) continue;
    *(attr.type() == "type" ? arg.mutable_type_attr() : arg.mutable_type_list_attr()) = type;
    return absl::OkStatus();
  }
  tensorflow::DataType dtype = tensorflow::DT_INVALID;
  if (!tensorflow::DataType_Parse("DT_" + absl::AsciiStrToUpper(type), &dtype)) {
    return InvalidArgument("'", type, "' is neither a type nor an attr of ", op.name());
  }
  arg.set_type(dtype);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpDef> ParseOpSignature(std::string_view text) {
  static const LazyRE2 kPattern = {R"(([\w>]+)\((.*?)\) -> \((.*?)\)(?: \{(.*)\})?([ \w]*))"};
  OpDef op;
  std::string_view inputs, outputs, attrs, flags;
  if (!RE2::FullMatch(text, *kPattern, op.mutable_name(), &inputs, &outputs, &attrs, &flags)) {
    return InvalidArgument("Want a signature like 'Name(x: T) -> (y: T) {T: type}', got '", text,
                           "'");
  }
  for (const auto item : Items(attrs)) RETURN_IF_ERROR(ParseAttr(item, *op.add_attr()));
  for (const auto item : Items(inputs)) RETURN_IF_ERROR(ParseArg(item, op, *op.add_input_arg()));
  for (const auto item : Items(outputs)) RETURN_IF_ERROR(ParseArg(item, op, *op.add_output_arg()));
  for (const std::string_view flag : absl::StrSplit(flags, ' ', absl::SkipEmpty())) {
    if (flag == "stateful") {
      op.set_is_stateful(true);
    } else if (flag == "commutative") {
      op.set_is_commutative(true);
    } else if (flag == "allows_uninitialized_input") {
      op.set_allows_uninitialized_input(true);
    } else {
      return InvalidArgument("Unknown flag '", flag, "' in the signature of ", op.name());
    }
  }
  return op;
}

absl::StatusOr<tensorflow::AttrValue> ParseAttrValue(std::string_view kind, std::string_view text) {
  std::string_view field = kind;
  const bool is_list = ConsumeList(field);
  if (field == "string" || field == "int" || field == "float" || field == "bool") {
    field = field.substr(0, 1);
  }
  const std::string assignment = absl::StrCat(field, ": ", text);
  tensorflow::AttrValue value;
  if (!google::protobuf::TextFormat::ParseFromString(
          is_list ? absl::StrCat("list {", assignment, "}") : assignment, &value)) {
    return InvalidArgument("Cannot read '", text, "' as ", kind);
  }
  return value;
}

}  // namespace tensord
