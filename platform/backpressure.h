// Makes senders take turns when a task is short of memory. Hundreds of workers may each send a
// gradient at the same moment, and each is freed soon after it has come. So a connection that finds
// too little room stops reading until there is more, and its socket holds the sender back.
#ifndef TENSORD_PLATFORM_BACKPRESSURE_H_
#define TENSORD_PLATFORM_BACKPRESSURE_H_

#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Senders are served oldest first, and leave a reserve for what the kernels allocate. Every wait
// ends: once no one has been served for a while, the oldest takes what there is. Thread-safe.
class Backpressure {
 public:
  // Nothing smaller waits.
  static constexpr size_t kMinBytes = size_t{128} << 10;

  struct Reading {
    double limit_bytes;
    double free_bytes;
    absl::Duration clock;  // Since any fixed moment.
  };

  // One connection. For one thread at a time.
  class Sender {
   public:
    explicit Sender(Backpressure& owner = OfThisProcess()) : owner_(owner) {}
    Sender(const Sender&) = delete;
    Sender& operator=(const Sender&) = delete;
    ~Sender() { Leave(); }

    // Returns true once `allocate` has succeeded, or has failed for good. Otherwise the sender has
    // a place in the queue, and should ask again after `retry_delay`. One that `has_unfinished`
    // messages holds memory that only reading on can free, so it may use the reserve.
    bool TryAllocate(size_t bytes, absl::FunctionRef<bool()> has_unfinished,
                     absl::FunctionRef<bool()> allocate);
    absl::Duration retry_delay() const { return retry_delay_; }
    void Leave();

   private:
    friend class Backpressure;
    struct Place {
      double bytes;
      absl::Duration since;
    };

    Backpressure& owner_;
    std::optional<std::list<Place>::iterator> place_;
    double unmeasured_allowance_ = 0;
    absl::Duration retry_delay_;
  };

  explicit Backpressure(std::function<Reading()> measure) : measure_(std::move(measure)) {}
  // By the limit of memory_limit.h.
  static Backpressure& OfThisProcess();

 private:
  enum class Verdict { kWait, kTry, kLastTry };
  struct Service {
    const Sender* sender = nullptr;
    absl::Duration time = -absl::InfiniteDuration();
  };

  Verdict Judge(Sender& sender, double bytes, const Reading& reading, bool has_unfinished);
  void RecordService(const Sender& sender, absl::Duration now);

  const std::function<Reading()> measure_;
  Mutex mu_;
  std::list<Sender::Place> queue_ ABSL_GUARDED_BY(mu_);
  // The latest, and the latest of another sender.
  Service last_ ABSL_GUARDED_BY(mu_);
  Service last_of_another_ ABSL_GUARDED_BY(mu_);
  // A wait in vain shows that the job itself needs part of the reserve.
  double lesser_reserve_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Duration lesser_reserve_until_ ABSL_GUARDED_BY(mu_) = -absl::InfiniteDuration();
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_BACKPRESSURE_H_
