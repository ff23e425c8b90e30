#include "tensord/runtime/net/stream_setup.h"

#include <utility>

#include "absl/functional/function_ref.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

class StreamSetup final : public Poller::Watcher, public std::enable_shared_from_this<StreamSetup> {
 public:
  using Step = absl::AnyInvocable<absl::StatusOr<bool>(Stream&)>;

  StreamSetup(Poller& poller, std::unique_ptr<Stream> stream, Step step, StreamDone done)
      : poller_(poller),
        stream_(std::move(stream)),
        step_(std::move(step)),
        done_(std::move(done)) {}

  void Start(Timer& timer, absl::Duration timeout, const Cancellation& cancellation) {
    const auto fail = [weak = weak_from_this()](const absl::Status& why) {
      if (const auto self = weak.lock()) self->Advance([&](Stream& /*stream*/) { return why; });
    };
    deadline_ =
        timer.After(timeout, [fail] { fail(DeadlineExceeded("It did not answer in time")); });
    on_cancel_ = cancellation.OnCancel(fail);
    Advance([&](Stream& stream) -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(poller_.Watch(stream.socket(), shared_from_this()));
      return false;
    });
  }

  void OnReady(Poller::Events /*events*/) override { Advance(step_); }

 private:
  void Advance(absl::FunctionRef<absl::StatusOr<bool>(Stream&)> step) {
    std::unique_ptr<Stream> stream;
    absl::StatusOr<bool> is_done;
    {
      MutexLock lock(mu_);
      if (!stream_) return;
      Stream& current = *stream_;
      is_done = CatchExceptions([&] { return step(current); });
      if (is_done.ok() && !*is_done) return;
      stream.swap(stream_);
    }
    poller_.Forget(stream->socket());
    StreamDone done = std::move(done_);
    is_done.ok() ? done(std::move(stream)) : done(is_done.status());
  }

  Poller& poller_;
  Mutex mu_;
  std::unique_ptr<Stream> stream_ ABSL_GUARDED_BY(mu_);
  Step step_;
  StreamDone done_;  // For the thread that takes `stream_`.
  Timer::Alarm deadline_;
  Cancellation::Subscription on_cancel_;
};

}  // namespace

void SetUpStream(Network& network, std::unique_ptr<Stream> stream,
                 absl::AnyInvocable<absl::StatusOr<bool>(Stream&)> step, absl::Duration timeout,
                 const Cancellation& cancellation, StreamDone done) {
  std::make_shared<StreamSetup>(network.poller(), std::move(stream), std::move(step),
                                std::move(done))
      ->Start(network.timer(), timeout, cancellation);
}

}  // namespace tensord
