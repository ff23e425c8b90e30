#include "tensord/lib/kernels/data/service_channel.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

constexpr absl::Duration kDispatcherPatience = absl::Hours(1);

struct Transport {
  Mutex mu;
  ServiceChannel::Dialer dialer ABSL_GUARDED_BY(mu);
};

Transport& TheTransport() {
  static absl::NoDestructor<Transport> transport;
  return *transport;
}

}  // namespace

void ServiceChannel::SetDialer(Dialer dialer) {
  Transport& transport = TheTransport();
  MutexLock lock(transport.mu);
  transport.dialer = std::move(dialer);
}

absl::StatusOr<std::shared_ptr<ServiceChannel>> ServiceChannel::Open(const std::string& address) {
  Transport& transport = TheTransport();
  MutexLock lock(transport.mu);
  if (!transport.dialer) return Unimplemented("Only a server can call the tf.data service");
  return transport.dialer(address);
}

absl::Status ServiceChannel::CallDispatcher(std::string_view name, const Cancellation& cancellation,
                                            const Message& request, Message& response,
                                            absl::Duration timeout) {
  return Call(absl::StrCat("/tensorflow.data.DispatcherService/", name), cancellation, timeout,
              request, response);
}

absl::Status ServiceChannel::AwaitDispatcher(std::string_view name,
                                             const Cancellation& cancellation,
                                             const Message& request, Message& response) {
  const absl::Time deadline = absl::Now() + kDispatcherPatience;
  for (int num_failures = 0;; ++num_failures) {
    absl::Status status = CallDispatcher(name, cancellation, request, response);
    RETURN_IF_ERROR(cancellation.status());
    if (!IsPreemption(status) || absl::Now() > deadline) return status;
    LOG_EVERY_N_SEC(WARNING, 10) << "Waiting for the dispatcher of the tf.data service: "
                                 << absl::CEscape(status.message());
    RETURN_IF_ERROR(Sleep(cancellation, RetryPause(num_failures)));
  }
}

bool IsPreemption(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsAborted(error) || absl::IsCancelled(error);
}

absl::Duration RetryPause(int num_failures) {
  return absl::Milliseconds(1 << std::min(num_failures, 10));
}

}  // namespace tensord
