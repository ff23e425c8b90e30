#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <utility>

#include "tensord/lib/framework/custom_op.h"

namespace {

// A step that is held. Its release and its cancellation may race; the first one ends it.
struct Waiter {
  void End(absl::Status status) {
    if (!ended.exchange(true)) done(std::move(status));
  }

  std::atomic<bool> ended = false;
  tensord::Done done;
  tensord::Cancellation::Subscription subscription;
};

// Holds each step that runs this node until `size` of them have arrived. No thread waits.
class Quorum {
 public:
  explicit Quorum(const tensord::Attrs& attrs) : size_(attrs.Int("size")) {}

  void operator()(tensord::Context& context, tensord::Done done) const {
    auto waiter = std::make_shared<Waiter>();
    waiter->done = std::move(done);
    waiter->subscription = context.step().cancellation.OnCancel(
        [weak = std::weak_ptr<Waiter>(waiter)](absl::Status why) {
          if (const auto cancelled = weak.lock()) cancelled->End(std::move(why));
        });
    for (const auto& released : Admit(std::move(waiter))) released->End(absl::OkStatus());
  }

 private:
  using Waiters = std::list<std::shared_ptr<Waiter>>;

  // Returns the steps to release, because `done` must be called with no lock held.
  Waiters Admit(std::shared_ptr<Waiter> waiter) const {
    const tensord::MutexLock lock(mu_);
    waiting_.push_back(std::move(waiter));
    waiting_.remove_if([](const auto& held) { return held->ended.load(); });
    return waiting_.size() < size_ ? Waiters() : std::exchange(waiting_, {});
  }

  const size_t size_;
  mutable tensord::Mutex mu_;
  mutable Waiters waiting_ ABSL_GUARDED_BY(mu_);
};

TENSORD_REGISTER_OP(Quorum, "Quorum() -> () {size: int >= 1} stateful");

}  // namespace
