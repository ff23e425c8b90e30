#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_SUBCHANNEL_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_SUBCHANNEL_H_

#include <functional>
#include <memory>
#include <optional>

#include "tensord/platform/completion.h"
#include "tensord/runtime/net/dialer.h"
#include "tensord/runtime/rpc/http2/client.h"

namespace tensord {

// The calls that one task has under way on its channels. Thread-safe.
struct OutgoingCalls {
  // Cancels them, waits for their callbacks, and makes later ones fail.
  void Shutdown();

  Cancellation shutdown;
  InFlight work;
};

// A connection to one address, which is made when a call needs it and again after it breaks, until
// it is dropped. Thread-safe.
class Subchannel : public std::enable_shared_from_this<Subchannel> {
 public:
  // `on_referral` is as in Http2Client::Observer.
  Subchannel(std::shared_ptr<Dialer> dialer, std::shared_ptr<OutgoingCalls> calls,
             std::function<void()> on_referral = nullptr);
  ~Subchannel();

  // Fails its calls with `why`, and hangs up. A task that stays silent causes that too.
  void Drop(const absl::Status& why) const { dropped_.Cancel(why); }
  const Cancellation& dropped() const { return dropped_; }

  // The latest that was ready, if any. It may have closed since.
  std::shared_ptr<Http2Client> client() const;
  // Whether it is trying to connect, and nothing answers.
  bool is_stalled() const;

  // Begins an attempt to replace `spent`, unless one is under way or has done so. The result is
  // cancelled at its end: with CANCELLED if it has succeeded, and otherwise with its error.
  Cancellation Connect(const Http2Client* spent);

 private:
  void Open(std::unique_ptr<Stream> stream, InFlight::Ticket ticket);
  void EndAttempt(const absl::Status& outcome);

  const std::shared_ptr<Dialer> dialer_;
  const std::shared_ptr<OutgoingCalls> calls_;
  const std::function<void()> on_referral_;
  const Cancellation dropped_;
  const Cancellation::Subscription on_shutdown_;
  mutable Mutex mu_;
  std::shared_ptr<Http2Client> client_ ABSL_GUARDED_BY(mu_);
  std::shared_ptr<Http2Client> opening_ ABSL_GUARDED_BY(mu_);
  std::optional<Cancellation> attempt_ ABSL_GUARDED_BY(mu_);
  bool has_timed_out_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_SUBCHANNEL_H_
