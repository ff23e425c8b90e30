// Short ways to make and pass on an absl::Status.
#ifndef TENSORD_PLATFORM_STATUS_H_
#define TENSORD_PLATFORM_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status tensord_status = (expression); !tensord_status.ok()) { \
      return tensord_status;                                                \
    }                                                                       \
  } while (false)

#define TENSORD_JOIN_EXPANDED(a, b) a##b
#define TENSORD_JOIN(a, b) TENSORD_JOIN_EXPANDED(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TENSORD_ASSIGN_OR_RETURN(result, target, ...)  \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  TENSORD_ASSIGN_OR_RETURN(TENSORD_JOIN(tensord_result_, __LINE__), target, __VA_ARGS__)

namespace tensord {

// Ends an asynchronous call. It is called exactly once, with no lock held, on any thread, and
// perhaps before the call returns.
using Done = absl::AnyInvocable<void(absl::Status)>;
template <typename T>
using DoneWith = absl::AnyInvocable<void(absl::StatusOr<T>)>;

// `InvalidArgument("want ", 2, " dimensions")` joins its arguments as absl::StrCat does.
template <absl::StatusCode kCode>
struct ErrorMaker {
  template <typename... Parts>
  [[gnu::cold, gnu::noinline]] absl::Status operator()(const Parts&... parts) const {
    return absl::Status(kCode, absl::StrCat(parts...));
  }
};
inline constexpr ErrorMaker<absl::StatusCode::kAborted> Aborted;
inline constexpr ErrorMaker<absl::StatusCode::kAlreadyExists> AlreadyExists;
inline constexpr ErrorMaker<absl::StatusCode::kCancelled> Cancelled;
inline constexpr ErrorMaker<absl::StatusCode::kDataLoss> DataLoss;
inline constexpr ErrorMaker<absl::StatusCode::kDeadlineExceeded> DeadlineExceeded;
inline constexpr ErrorMaker<absl::StatusCode::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorMaker<absl::StatusCode::kInternal> Internal;
inline constexpr ErrorMaker<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorMaker<absl::StatusCode::kOutOfRange> OutOfRange;
inline constexpr ErrorMaker<absl::StatusCode::kPermissionDenied> PermissionDenied;
inline constexpr ErrorMaker<absl::StatusCode::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorMaker<absl::StatusCode::kUnavailable> Unavailable;
inline constexpr ErrorMaker<absl::StatusCode::kUnimplemented> Unimplemented;

// The same code and payloads, with another message or text around it. OK stays OK.
absl::Status WithMessage(const absl::Status& status, std::string_view message);
absl::Status WithPrefix(std::string_view prefix, const absl::Status& status);
absl::Status WithSuffix(const absl::Status& status, std::string_view suffix);

// Names the node in the form that the Python client turns into a source location.
absl::Status AtNode(const absl::Status& status, std::string_view node_name);

// A derived status is one that only results from a failure elsewhere, such as the cancellation
// that follows it. That other failure is the one to report.
absl::Status AsDerived(absl::Status status);
bool IsDerived(const absl::Status& status);

// Tells a master that the task may have lost its state.
absl::Status AsPossiblyRestarted(absl::Status status);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_STATUS_H_
