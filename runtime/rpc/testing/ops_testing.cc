// Ops that stock lacks. The first two have an input and an output of the type `T`.
//
//   Error {message: string}   fails with INTERNAL and that message.
//   Delay {micros: int}       passes its input on that much later, unless the step is cancelled.
//   KeptCount, OwnCount       count their runs, in a KeptTensor and in a member of their own.
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "tensord/lib/framework/custom_op.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

struct Error {
  explicit Error(const Attrs& attrs) : message(attrs.String("message")) {}

  absl::Status operator()(Context& /*context*/) const { return Internal(message); }

  std::string message;
};

// Ends when the time is up or the step is cancelled, whichever comes first.
class Wait {
 public:
  static void Start(absl::Duration delay, const Cancellation& cancellation, Done done) {
    static Timer& timer = *new Timer();
    const auto wait = std::make_shared<Wait>(std::move(done));
    wait->on_cancel_ = cancellation.OnCancel([weak = std::weak_ptr(wait)](absl::Status why) {
      if (const auto waiting = weak.lock()) waiting->End(std::move(why));
    });
    Timer::Alarm alarm = timer.After(delay, [wait] { wait->End(absl::OkStatus()); });
    MutexLock lock(wait->mu_);
    if (wait->done_) wait->alarm_ = std::move(alarm);
  }

  explicit Wait(Done done) : done_(std::move(done)) {}

 private:
  void End(absl::Status status) {
    Done done;
    Timer::Alarm withdrawn;
    {
      MutexLock lock(mu_);
      done = std::exchange(done_, nullptr);
      withdrawn = std::move(alarm_);
    }
    if (done) done(std::move(status));
  }

  Cancellation::Subscription on_cancel_;
  Mutex mu_;
  Done done_ ABSL_GUARDED_BY(mu_);
  Timer::Alarm alarm_ ABSL_GUARDED_BY(mu_);  // Its callback owns this object.
};

struct Delay {
  explicit Delay(const Attrs& attrs) : delay(absl::Microseconds(attrs.Int("micros"))) {}

  void operator()(Context& context, Done done) const {
    context.set_output(0, context.TakeInput(0));
    // A copy, because the context may be gone before Start returns.
    Wait::Start(delay, Cancellation(context.step().cancellation), std::move(done));
  }

  absl::Duration delay;
};

struct KeptCount {
  explicit KeptCount(const Attrs& attrs) : runs(attrs, "runs"), other(attrs, "other") {}

  absl::Status operator()(Context& context) const {
    RETURN_IF_ERROR(other.Update([](Tensor& value) {
      value = Tensor::Scalar(-9);
      return absl::OkStatus();
    }));
    return runs.Update([&](Tensor& count) {
      if (!count.has_value()) count = Tensor::Scalar(0);
      ++*count.mutable_data<int32_t>();
      context.set_output(0, count);
      return absl::OkStatus();
    });
  }

  KeptTensor runs;
  KeptTensor other;  // It must not get in the way.
};

struct OwnCount {
  absl::StatusOr<Tensor> operator()(Context& /*context*/) const { return Tensor::Scalar(++runs); }

  mutable std::atomic<int32_t> runs = 0;
};

// All are stateful, so that no optimizer runs or removes them.
TENSORD_REGISTER_OP(Error, "Error(in: T) -> (out: T) {T: type; message: string} stateful");
TENSORD_REGISTER_OP(Delay, "Delay(in: T) -> (out: T) {T: type; micros: int >= 0} stateful");
TENSORD_REGISTER_OP(KeptCount, "KeptCount() -> (count: int32) stateful");
TENSORD_REGISTER_OP(OwnCount, "OwnCount() -> (count: int32) stateful");

}  // namespace
}  // namespace tensord
