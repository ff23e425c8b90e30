// How kernels call the tf.data service. The runtime supplies the transport.
#ifndef TENSORD_LIB_KERNELS_DATA_SERVICE_CHANNEL_H_
#define TENSORD_LIB_KERNELS_DATA_SERVICE_CHANNEL_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/status.h"

namespace tensord {

// Calls to one address. Thread-safe. Drop it on a thread that may block.
class ServiceChannel {
 public:
  using Message = google::protobuf::MessageLite;
  using Dialer = std::function<std::shared_ptr<ServiceChannel>(const std::string& address)>;

  // For the whole process. One thread at a time calls `dialer`.
  static void SetDialer(Dialer dialer);

  // `address` is "host:port". Nothing is sent before the first call.
  static absl::StatusOr<std::shared_ptr<ServiceChannel>> Open(const std::string& address);

  virtual ~ServiceChannel() = default;

  // Blocks. `method` is a gRPC path. A server that is down or silent gives UNAVAILABLE.
  virtual absl::Status Call(std::string method, const Cancellation& cancellation,
                            absl::Duration timeout, const Message& request, Message& response) = 0;

  // One attempt at a method of the dispatcher, such as "ClientHeartbeat".
  absl::Status CallDispatcher(std::string_view name, const Cancellation& cancellation,
                              const Message& request, Message& response,
                              absl::Duration timeout = absl::InfiniteDuration());

  // The same, but it waits up to an hour for a dispatcher that is starting or restarting.
  absl::Status AwaitDispatcher(std::string_view name, const Cancellation& cancellation,
                               const Message& request, Message& response);
};

// Whether the server may only be restarting, so that the call is worth making again.
bool IsPreemption(const absl::Status& error);

// The pause after that many failures in a row. It grows to a second.
absl::Duration RetryPause(int num_failures);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SERVICE_CHANNEL_H_
