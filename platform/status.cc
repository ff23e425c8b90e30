#include "tensord/platform/status.h"

#include "absl/strings/cord.h"

namespace tensord {
namespace {

constexpr std::string_view kDerived = "type.googleapis.com/tensorflow.DerivedStatus";
constexpr std::string_view kPossiblyRestarted =
    "type.googleapis.com/tensorflow.distributed_runtime.WorkerPossiblyRestarted";

}  // namespace

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), message);
  status.ForEachPayload(
      [&](std::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status WithPrefix(std::string_view prefix, const absl::Status& status) {
  return status.ok() ? status : WithMessage(status, absl::StrCat(prefix, status.message()));
}

absl::Status WithSuffix(const absl::Status& status, std::string_view suffix) {
  return status.ok() ? status : WithMessage(status, absl::StrCat(status.message(), suffix));
}

absl::Status AtNode(const absl::Status& status, std::string_view node_name) {
  if (status.ok()) return status;
  return WithSuffix(status, absl::StrCat("\n\t [[{{node ", node_name, "}}]]"));
}

absl::Status AsDerived(absl::Status status) {
  status.SetPayload(kDerived, absl::Cord());
  return status;
}

bool IsDerived(const absl::Status& status) { return status.GetPayload(kDerived).has_value(); }

absl::Status AsPossiblyRestarted(absl::Status status) {
  status.SetPayload(kPossiblyRestarted, absl::Cord());
  return status;
}

}  // namespace tensord
