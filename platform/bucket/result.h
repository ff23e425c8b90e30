// Errors without Abseil. This folder is also loaded into TensorFlow's processes, which have another
// Abseil and perhaps an older C++ runtime, so it links neither.
#ifndef TENSORD_PLATFORM_BUCKET_RESULT_H_
#define TENSORD_PLATFORM_BUCKET_RESULT_H_

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#define BUCKET_RETURN_IF_ERROR(...)                                                     \
  do {                                                                                  \
    if (::tensord::bucket::Status bucket_status = (__VA_ARGS__); !bucket_status.ok()) { \
      return bucket_status;                                                             \
    }                                                                                   \
  } while (false)

#define BUCKET_RESULT_AT(line) bucket_result_##line
#define BUCKET_RESULT(line) BUCKET_RESULT_AT(line)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define BUCKET_ASSIGN_OR_RETURN(target, ...)                                  \
  auto BUCKET_RESULT(__LINE__) = (__VA_ARGS__);                               \
  if (!BUCKET_RESULT(__LINE__).ok()) return BUCKET_RESULT(__LINE__).status(); \
  target = std::move(*BUCKET_RESULT(__LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace tensord::bucket {

// With the numbers that Abseil and TensorFlow give them.
enum class Code {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnavailable = 14,
  kUnauthenticated = 16,
};

struct [[nodiscard]] Status {
  bool ok() const { return code == Code::kOk; }

  Code code = Code::kOk;
  std::string message;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}        // NOLINT(google-explicit-constructor)
  Result(Status error) : status_(std::move(error)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Status status_;
};

// Joins texts and integers.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string text;
  const auto append = [&](const auto& part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>) {
      text += std::to_string(part);
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
Status Error(Code code, const Parts&... parts) {
  return {code, Cat(parts...)};
}

// The same code, with text before the message. OK stays OK.
template <typename... Parts>
Status Prefixed(const Status& status, const Parts&... parts) {
  return status.ok() ? status : Error(status.code, parts..., status.message);
}

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_RESULT_H_
