// Single requests through aws-c-s3, which signs them and keeps the connections.
//
// The library can also split a transfer and repeat its requests, but those parts go unused. They
// give up at a 429, wait out a back-off before they heed a cancellation, and cannot grow the parts
// of an upload whose length is unknown. Its multipart copy is marked as unfinished.
#ifndef TENSORD_PLATFORM_BUCKET_TRANSPORT_H_
#define TENSORD_PLATFORM_BUCKET_TRANSPORT_H_

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "tensord/platform/bucket/http_message.h"
#include "tensord/platform/bucket/result.h"

struct aws_s3_client;
struct aws_s3_meta_request;

namespace tensord::bucket {

class DownloadPool;

// A handle on a client, which has threads and lasts as long as the process. Thread-safe.
class Transport {
 public:
  struct Options {
    bool uses_tls = true;
    std::string ca_bundle;    // The file of the authorities to trust. By default, the system's.
    bool uses_proxy = false;  // That of HTTPS_PROXY and the like, if any.
    std::string region;
    int num_threads = 1;
  };

  // Call LoadAws first.
  static Result<Transport> Create(const Options& options);

  // If so, the client's threads are missing.
  bool IsInForkedChild() const;
  // The library holds back such a failure of a request for 10 to 30 s, to hide its timing.
  bool HasFailedHandshakeSince(std::chrono::steady_clock::time_point time) const;

 private:
  friend class Attempt;

  aws_s3_client* client_ = nullptr;
  DownloadPool* pool_ = nullptr;
  std::atomic<std::chrono::steady_clock::time_point>* failed_handshake_ =
      nullptr;  // Orders nothing.
  std::string region_;
  pid_t process_ = 0;
};

// One try of a request. To destroy it cancels the request, and does not wait. For one thread at a
// time.
class Attempt {
 public:
  using Clock = std::chrono::steady_clock;

  // `transport` must outlive it.
  Attempt(const Transport& transport, std::shared_ptr<const HttpRequest> request,
          const Credentials& credentials);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  void Cancel();
  // Returns whether it has ended.
  bool WaitFor(std::chrono::milliseconds timeout);
  // These two only once it has.
  HttpResponse& response();
  Clock::time_point end_time() const;

 private:
  struct State;

  void Start(const Credentials& credentials);

  const Transport& transport_;
  const std::shared_ptr<State> state_;
  aws_s3_meta_request* running_ = nullptr;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_TRANSPORT_H_
