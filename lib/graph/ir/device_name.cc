#include "tensord/lib/graph/ir/device_name.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

// In each part, "*" leaves it open.
bool ParseWord(std::string_view text, std::optional<std::string>& word) {
  word.reset();
  if (text == "*") return true;
  word = text;
  return !text.empty() && absl::ascii_isalpha(text.front()) &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

bool ParseNumber(std::string_view text, std::optional<int>& number) {
  number.reset();
  if (text == "*") return true;
  return std::all_of(text.begin(), text.end(), absl::ascii_isdigit) &&
         absl::SimpleAtoi(text, &number.emplace());
}

bool ParsePart(std::string_view part, DeviceName& name) {
  if (absl::ConsumePrefix(&part, "job:")) return ParseWord(part, name.job);
  if (absl::ConsumePrefix(&part, "replica:")) return ParseNumber(part, name.replica);
  if (absl::ConsumePrefix(&part, "task:")) return ParseNumber(part, name.task);
  const bool is_long_form = absl::ConsumePrefix(&part, "device:");
  const std::pair<std::string_view, std::string_view> type_and_id =
      absl::StrSplit(part, absl::MaxSplits(':', 1));
  const auto [type, id] = type_and_id;
  if (absl::EqualsIgnoreCase(type, "cpu") || absl::EqualsIgnoreCase(type, "gpu")) {
    name.type = absl::AsciiStrToUpper(type);
  } else if (!is_long_form || !ParseWord(type, name.type)) {
    return false;
  }
  return (is_long_form && type == part) || ParseNumber(id, name.id);
}

template <typename T>
bool Agree(const std::optional<T>& a, const std::optional<T>& b) {
  return !a || !b || *a == *b;
}

}  // namespace

absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  DeviceName name;
  for (const std::string_view part : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (!ParsePart(part, name)) {
      return InvalidArgument("Malformed device specification '", text, "'");
    }
  }
  return name;
}

bool DeviceName::IsCompatibleWith(const DeviceName& other) const {
  return Agree(job, other.job) && Agree(replica, other.replica) && Agree(task, other.task) &&
         Agree(type, other.type) && Agree(id, other.id);
}

DeviceName DeviceName::CompletedBy(const DeviceName& other) const {
  return {job ? job : other.job, replica ? replica : other.replica, task ? task : other.task,
          type ? type : other.type, id ? id : other.id};
}

std::string DeviceName::ToString() const {
  std::string text;
  if (job) absl::StrAppend(&text, "/job:", *job);
  if (replica) absl::StrAppend(&text, "/replica:", *replica);
  if (task) absl::StrAppend(&text, "/task:", *task);
  if (type || id) {
    absl::StrAppend(&text, "/device:", type.value_or("*"), ":", id ? absl::StrCat(*id) : "*");
  }
  return text;
}

}  // namespace tensord
