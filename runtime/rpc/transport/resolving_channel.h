#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_RESOLVING_CHANNEL_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_RESOLVING_CHANNEL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "grpcpp/channel.h"
#include "grpcpp/security/credentials.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/name_lookup.h"
#include "tensord/runtime/rpc/transport/async_wait.h"

namespace tensord {

// A channel of gRPC's library to wherever a "host:port" points. The library's own resolver knows
// only /etc/hosts and DNS, so this asks the system's: on a thread of its own, and again each second
// for as long as calls find no connection. Thread-safe.
class ResolvingChannel : public std::enable_shared_from_this<ResolvingChannel> {
 public:
  using Channel = std::shared_ptr<grpc::Channel>;
  using LookUp = std::function<absl::StatusOr<NumericAddresses>(std::string_view address)>;

  struct Request {
    Cancellation cancellation;
    Deadline deadline;
    bool wait_for_task;
  };

  // Cancelling `lost` ends all waits with its reason.
  ResolvingChannel(std::string address, std::shared_ptr<grpc::ChannelCredentials> credentials,
                   Cancellation lost, LookUp look_up = LookUpAddress);

  // Whether the address is an IP address, for which the library can wait by itself.
  bool is_numeric() const { return is_numeric_; }
  // Null until a look-up has succeeded.
  Channel current() const;

  // Gives the channel for a call. Unless the address is numeric, `wait_for_task` waits here until
  // it is connected.
  void Get(const Request& request, DoneWith<Channel> done);

  // Looks the name up now. `done` soon learns whether it has left all the addresses that it had.
  void CheckMoved(absl::AnyInvocable<void(bool)> done);

 private:
  void Poll(const Request& request, absl::Duration pause, DoneWith<Channel> done);
  void StartLookUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns the signal of the look-up's end.
  Cancellation Adopt(const absl::StatusOr<NumericAddresses>& found);
  void Open(const NumericAddresses& addresses) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const std::string address_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  const Cancellation lost_;
  const LookUp look_up_;
  bool is_numeric_ = false;

  mutable Mutex mu_;
  Channel channel_ ABSL_GUARDED_BY(mu_);
  NumericAddresses addresses_ ABSL_GUARDED_BY(mu_);               // The channel's.
  std::optional<Cancellation> look_up_end_ ABSL_GUARDED_BY(mu_);  // While one is under way.
  // During a look-up, when to stop waiting for it. Otherwise, when the next is due.
  Deadline period_ ABSL_GUARDED_BY(mu_){absl::ZeroDuration()};
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
  bool has_moved_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_RESOLVING_CHANNEL_H_
