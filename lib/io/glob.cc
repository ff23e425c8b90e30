#include "tensord/lib/io/glob.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/strings/str_split.h"
#include "tensord/lib/io/name_pattern.h"
#include "tensord/lib/io/path.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

constexpr std::string_view kSpecialCharacters = "*?[\\";

// FAILED_PRECONDITION is a file where a directory was wanted. In a store, that and a refusal mean
// that its settings are wrong.
bool MeansNoMatch(const absl::Status& status, std::string_view path) {
  if (!Files().TraitsOf(path).has_directories) return absl::IsNotFound(status);
  return absl::IsNotFound(status) || absl::IsFailedPrecondition(status) ||
         (absl::IsPermissionDenied(status) && !IsOutsideAllowedPaths(status));
}

absl::Status AddIfExists(std::string path, std::vector<std::string>& matches) {
  const absl::Status found = Files().Stat(path).status();
  if (!found.ok()) return MeansNoMatch(found, path) ? absl::OkStatus() : found;
  matches.push_back(std::move(path));
  return absl::OkStatus();
}

absl::Status AddMatchingEntries(const std::string& directory, const NamePattern& pattern,
                                std::vector<std::string>& matches) {
  const absl::StatusOr<std::vector<std::string>> names = Files().List(directory);
  if (!names.ok())
    return MeansNoMatch(names.status(), directory) ? absl::OkStatus() : names.status();
  for (const std::string& name : *names) {
    if (pattern.Matches(name)) matches.push_back(JoinPath(directory, name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Glob(std::string_view pattern) {
  std::vector<std::string> paths;
  const size_t special = pattern.find_first_of(kSpecialCharacters);
  if (special == std::string_view::npos) {
    RETURN_IF_ERROR(AddIfExists(std::string(pattern), paths));
    return paths;
  }
  const std::string_view fixed = pattern.substr(0, special);
  paths.emplace_back(Dirname(fixed));
  pattern.remove_prefix(fixed.size() - Basename(fixed).size());
  for (const std::string_view level : absl::StrSplit(pattern, '/', absl::SkipEmpty())) {
    if (paths.empty()) break;
    std::optional<NamePattern> wildcards;
    if (level.find_first_of(kSpecialCharacters) != std::string_view::npos) wildcards.emplace(level);
    std::vector<std::string> deeper;
    for (const std::string& directory : paths) {
      RETURN_IF_ERROR(wildcards ? AddMatchingEntries(directory, *wildcards, deeper)
                                : AddIfExists(JoinPath(directory, level), deeper));
    }
    paths = std::move(deeper);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace tensord
