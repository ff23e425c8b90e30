// Requests that are repeated until they get an answer that counts.
#ifndef TENSORD_PLATFORM_BUCKET_CALL_H_
#define TENSORD_PLATFORM_BUCKET_CALL_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tensord/platform/bucket/host.h"
#include "tensord/platform/bucket/http_message.h"
#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/settings.h"
#include "tensord/platform/bucket/transport.h"

namespace tensord::bucket {

// A service that is called. Thread-safe.
class Endpoint {
 public:
  // Gives the credentials for an attempt. `renew` says that the last ones have expired.
  using Keys = std::function<Result<Credentials>(bool renew)>;

  struct Options {
    Keys keys;  // Null for no signature.
    bool may_use_proxy = true;
    int num_threads = 1;
  };

  static Result<std::unique_ptr<Endpoint>> Create(Settings settings, Host host, Options options);

  const Settings& settings() const { return settings_; }
  const Host& host() const { return host_; }
  bool IsInForkedChild() const { return transport_.IsInForkedChild(); }

 private:
  friend class Call;

  Settings settings_;
  Host host_;
  Keys keys_;
  Transport transport_;
  // Until it has, the address is likely wrong, and calls give up soon. Orders nothing.
  std::atomic<bool> has_answered_ = false;
};

// What an answer says is wrong, as in "AccessDenied: Access Denied (HTTP 403)". It is printable.
std::string DescribeFailure(const HttpResponse& response);
// The "AccessDenied" of that. Empty unless the answer is an error in the form of S3 or STS.
std::string ErrorCodeOf(const HttpResponse& response);
// Removes `secret` from an answer that may repeat it.
void Redact(const std::string& secret, HttpResponse& response);

// A request that starts at once and goes on in the background. Throttling, 5xx answers and cut
// connections are retried with back-off, by Wait. To destroy it cancels it. For one thread at a
// time.
class Call {
 public:
  Call(Endpoint& endpoint, HttpRequest request);

  // Whether Wait has an answer at hand, be it one to retry.
  bool IsReady();
  // The last answer, which may be a refusal. An error means that no answer counted: CANCELLED,
  // UNAVAILABLE, or FAILED_PRECONDITION from an endpoint that has never answered. Call it once.
  Result<HttpResponse> Wait();
  // In place of Wait: cancels it, and waits a moment for its connection to close.
  void Abandon();

  // If so, an earlier attempt may have had its effect.
  bool was_repeated() const { return num_attempts_ > 1; }

 private:
  using Clock = Attempt::Clock;

  Status StartAttempt(bool renew_keys);
  Status CheckIsWanted() const;
  Status AwaitAttempt();
  Status BackOff();
  Status Unreachable(const std::string& why) const;

  Endpoint& endpoint_;
  const std::shared_ptr<const HttpRequest> request_;
  Clock::time_point start_time_;
  int num_attempts_ = 0;
  Credentials keys_;
  std::optional<Attempt> attempt_;
  Status started_;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_CALL_H_
