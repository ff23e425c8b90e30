#include "tensord/platform/bucket/call.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <utility>

#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// How often a wait looks for a cancellation.
constexpr milliseconds kPollInterval(20);
// For the small requests with which a cancelled caller aborts an upload or deletes its files.
constexpr seconds kGrace(3);
// The pause doubles from the first to the longest, so ten attempts span 11 to 23 s.
constexpr milliseconds kFirstPause(50);
constexpr milliseconds kLongestPause(10'000);
// For an endpoint that has never answered: how long it is tried again, and may be silent.
constexpr seconds kFirstContactRetries(1);
constexpr seconds kFirstContactSilence(8);

Xml ErrorOf(const HttpResponse& response) {
  const Xml root(response.body);
  return root.name() == "Error" ? root : root.Child("Error");
}

// An answer to HEAD has no body that could say so.
bool MayHaveExpired(const HttpRequest& request, const HttpResponse& response) {
  return request.method == "HEAD" ? response.status == 400
                                  : ErrorCodeOf(response) == "ExpiredToken";
}

bool IsPassing(const HttpResponse& response) {
  const int status = response.status;
  const std::string code = ErrorCodeOf(response);
  // A connection may be cut after a 200, and a copy may fail after it.
  return status < 300 || status == 408 || status == 429 || (status >= 500 && status != 501) ||
         code == "RequestTimeout" || code == "ConditionalRequestConflict" || code == "Throttling" ||
         code == "IDPCommunicationError";
}

}  // namespace

Result<std::unique_ptr<Endpoint>> Endpoint::Create(Settings settings, Host host, Options options) {
  Transport::Options transport;
  transport.uses_tls = settings.url.uses_tls;
  transport.ca_bundle = settings.ca_bundle;
  transport.uses_proxy = options.may_use_proxy && !settings.url.IsLoopback();
  transport.region = settings.region;
  transport.num_threads = options.num_threads;
  auto endpoint = std::make_unique<Endpoint>();
  BUCKET_ASSIGN_OR_RETURN(endpoint->transport_, Transport::Create(transport));
  endpoint->settings_ = std::move(settings);
  endpoint->host_ = host;
  endpoint->keys_ = std::move(options.keys);
  return endpoint;
}

std::string DescribeFailure(const HttpResponse& response) {
  const Xml error = ErrorOf(response);
  std::string text;
  if (!error.name().empty()) {
    text = Cat(error.Text("Code"), ": ", error.Text("Message")).substr(0, 400);
    text += Cat(" (HTTP ", response.status, ")");
  } else {
    text = response.status >= 300 ? Cat("HTTP ", response.status) : response.failure;
  }
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

std::string ErrorCodeOf(const HttpResponse& response) { return ErrorOf(response).Text("Code"); }

void Redact(const std::string& secret, HttpResponse& response) {
  if (secret.empty()) return;
  constexpr std::string_view kMark = "[secret]";
  for (const std::string& form : {secret, EncodeParameter(secret)}) {
    std::string& text = response.body;
    // Only within the message, lest a short secret spoil the code.
    for (size_t at = text.find("<Message>"); (at = text.find(form, at)) != std::string::npos;
         at += kMark.size()) {
      text.replace(at, form.size(), kMark);
    }
  }
}

Call::Call(Endpoint& endpoint, HttpRequest request)
    : endpoint_(endpoint), request_(std::make_shared<HttpRequest>(std::move(request))) {
  started_ = StartAttempt(/*renew_keys=*/false);
}

bool Call::IsReady() { return !started_.ok() || attempt_->WaitFor({}); }

Result<HttpResponse> Call::Wait() {
  BUCKET_RETURN_IF_ERROR(started_);
  for (bool has_renewed = false;;) {
    BUCKET_RETURN_IF_ERROR(AwaitAttempt());
    HttpResponse response = std::move(attempt_->response());
    if (response.status != 0) endpoint_.has_answered_ = true;
    if (response.ok()) return response;
    Redact(keys_.secret, response);
    Redact(keys_.session_token, response);
    if (MayHaveExpired(*request_, response) && !std::exchange(has_renewed, true)) {
      BUCKET_RETURN_IF_ERROR(StartAttempt(/*renew_keys=*/true));
      continue;
    }
    if (!IsPassing(response)) return response;
    const bool is_last = num_attempts_ >= endpoint_.settings_.max_attempts;
    if (!endpoint_.has_answered_ &&
        (is_last || (was_repeated() && Clock::now() - start_time_ > kFirstContactRetries))) {
      return Unreachable(response.failure);
    }
    if (is_last) {
      return Error(Code::kUnavailable, request_->origin, " has failed ", num_attempts_,
                   " attempts, the last with: ", DescribeFailure(response));
    }
    BUCKET_RETURN_IF_ERROR(BackOff());
    BUCKET_RETURN_IF_ERROR(StartAttempt(/*renew_keys=*/false));
  }
}

void Call::Abandon() {
  if (!attempt_ || endpoint_.IsInForkedChild()) return;
  attempt_->Cancel();
  attempt_->WaitFor(milliseconds(50));
}

Status Call::StartAttempt(bool renew_keys) {
  BUCKET_RETURN_IF_ERROR(CheckIsWanted());
  if (endpoint_.keys_) {
    BUCKET_ASSIGN_OR_RETURN(keys_, endpoint_.keys_(renew_keys));
  }
  if (num_attempts_++ == 0) start_time_ = Clock::now();
  attempt_.emplace(endpoint_.transport_, request_, keys_);
  return {};
}

Status Call::CheckIsWanted() const {
  if (endpoint_.IsInForkedChild()) {
    return Error(Code::kFailedPrecondition, "it was opened before a fork, so open it again");
  }
  if (!endpoint_.host_.is_cancelled(request_->is_bulk ? seconds(0) : kGrace)) return {};
  return Error(Code::kCancelled, "it was cancelled");
}

Status Call::AwaitAttempt() {
  while (!attempt_->WaitFor(kPollInterval)) {
    BUCKET_RETURN_IF_ERROR(CheckIsWanted());
    if (endpoint_.has_answered_) continue;
    const Clock::duration waited = Clock::now() - start_time_;
    if (waited > kFirstContactRetries &&
        endpoint_.transport_.HasFailedHandshakeSince(start_time_)) {
      return Unreachable(
          "the TLS handshake fails, as for a certificate that is not trusted or is for another "
          "name");
    }
    // A large request may well take longer.
    if (waited > kFirstContactSilence && !request_->is_bulk) {
      return Unreachable(Cat("no answer in ", kFirstContactSilence.count(), " s"));
    }
  }
  return {};
}

// From the failure on, so that requests which failed together do not wait one after another.
Status Call::BackOff() {
  const milliseconds limit =
      std::min(kLongestPause, kFirstPause * (1 << std::min(num_attempts_ - 1, 16)));
  std::random_device random;  // Lest all the tasks of a job come back at once.
  const Clock::time_point end =
      attempt_->end_time() + limit / 2 + milliseconds(random() % (limit.count() / 2));
  while (Clock::now() < end) {
    BUCKET_RETURN_IF_ERROR(CheckIsWanted());
    std::this_thread::sleep_until(std::min(end, Clock::now() + kPollInterval));
  }
  return {};
}

// Not UNAVAILABLE, which clients take for a lost task and retry without end.
Status Call::Unreachable(const std::string& why) const {
  const Settings& settings = endpoint_.settings_;
  return Error(Code::kFailedPrecondition, "cannot reach the endpoint ", request_->origin, ": ", why,
               " (check ", settings.url_setting,
               settings.url.uses_tls ? ", and AWS_CA_BUNDLE for a private certificate)" : ")");
}

}  // namespace tensord::bucket
