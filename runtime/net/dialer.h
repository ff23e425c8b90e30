#ifndef TENSORD_RUNTIME_NET_DIALER_H_
#define TENSORD_RUNTIME_NET_DIALER_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/name_lookup.h"
#include "tensord/runtime/net/async_wait.h"
#include "tensord/runtime/net/stream_setup.h"

namespace tensord {

// Makes streams to wherever a "host:port" points, under TLS if the network has it. The name is
// looked up as the system does it, at most once a second. While that fails or hangs, its last
// addresses serve. Thread-safe.
class Dialer : public std::enable_shared_from_this<Dialer> {
 public:
  using LookUp = std::function<absl::StatusOr<NumericAddresses>(std::string_view address)>;

  // `network` must last until every call has ended.
  Dialer(Network& network, std::string address, LookUp look_up = LookUpAddress);

  const std::string& address() const { return address_; }
  Network& network() const { return network_; }

  // One attempt. DEADLINE_EXCEEDED means that nothing answered, so another may be worth it.
  void Dial(const Cancellation& cancellation, StreamDone done);

  // Looks the name up now. `done` soon learns whether it has left all the addresses that it had
  // when it was last reached.
  void CheckMoved(const Cancellation& cancellation, absl::AnyInvocable<void(bool)> done);

 private:
  // Calls `then` once the addresses are as fresh as they will soon be.
  void Refresh(bool is_forced, const Cancellation& cancellation, absl::AnyInvocable<void()> then);
  void StartLookUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Adopt(const absl::StatusOr<NumericAddresses>& found);
  void Connect(const Cancellation& cancellation, StreamDone done);
  void Secure(std::unique_ptr<Stream> stream, const Cancellation& cancellation, StreamDone done);

  Network& network_;
  const std::string address_;
  const LookUp look_up_;
  const std::optional<std::string> numeric_;

  Mutex mu_;
  absl::StatusOr<NumericAddresses> addresses_ ABSL_GUARDED_BY(mu_);
  NumericAddresses last_reached_ ABSL_GUARDED_BY(mu_);
  std::optional<Cancellation> look_up_end_ ABSL_GUARDED_BY(mu_);  // While one is under way.
  // During a look-up, when to stop waiting for it. Otherwise, when the next is due.
  Deadline period_ ABSL_GUARDED_BY(mu_){absl::ZeroDuration()};
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_DIALER_H_
