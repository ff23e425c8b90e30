#include "tensord/runtime/eager/queue_run.h"

#include <utility>

#include "tensord/platform/async_loop.h"
#include "tensord/runtime/eager/tensor_copies.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

class QueueRun : public std::enable_shared_from_this<QueueRun> {
 public:
  QueueRun(std::shared_ptr<EagerContext> context, eager::EnqueueRequest request,
           EagerStream* stream, Cancellation cancellation, DoneWith<eager::EnqueueResponse> done)
      : context_(std::move(context)),
        request_(std::move(request)),
        stream_(stream),
        cancellation_(std::move(cancellation)),
        done_(std::move(done)) {}

  void Advance() {
    while (status_.ok() && response_.queue_response_size() < request_.queue_size()) {
      eager::QueueItem& item = *request_.mutable_queue(response_.queue_response_size());
      status_ = CheckMayRun(item);
      if (!status_.ok()) break;
      items_.BeginCall();
      context_->Run(item, cancellation_, [self = shared_from_this(), &item](auto outcome) {
        self->Record(item, std::move(outcome));
        if (self->items_.ShouldContinue()) self->Advance();
      });
      if (!items_.ShouldContinue()) return;
    }
    DoneWith<eager::EnqueueResponse> done = std::move(done_);
    context_ = nullptr;
    status_.ok() ? done(std::move(response_)) : done(status_);
  }

 private:
  absl::Status CheckMayRun(const eager::QueueItem& item) {
    RETURN_IF_ERROR(cancellation_.status());
    const bool reports = item.has_operation() || item.has_sync_remote_executor_for_stream();
    return stream_ != nullptr && reports ? std::exchange(stream_->unreported, absl::OkStatus())
                                         : absl::OkStatus();
  }

  void Record(const eager::QueueItem& item, absl::StatusOr<eager::QueueResponse> outcome) {
    if (outcome.ok()) {
      *response_.add_queue_response() = *std::move(outcome);
    } else if (stream_ != nullptr && item.has_operation() && IsUnawaited(item.operation())) {
      stream_->unreported = outcome.status();
      response_.add_queue_response();
    } else {
      status_ = outcome.status();
    }
  }

  // The receiver of a _Send waits until it hears of a failure.
  bool IsUnawaited(const eager::Operation& operation) const {
    return !IsCopyOp(operation.name()) && context_->operations().HasNoOutputs(operation.name());
  }

  std::shared_ptr<EagerContext> context_;
  eager::EnqueueRequest request_;
  EagerStream* const stream_;
  const Cancellation cancellation_;
  DoneWith<eager::EnqueueResponse> done_;
  eager::EnqueueResponse response_;
  absl::Status status_;
  AsyncLoop items_;
};

}  // namespace

void RunQueue(std::shared_ptr<EagerContext> context, eager::EnqueueRequest request,
              EagerStream* stream, const Cancellation& cancellation,
              DoneWith<eager::EnqueueResponse> done) {
  std::make_shared<QueueRun>(std::move(context), std::move(request), stream, cancellation,
                             std::move(done))
      ->Advance();
}

}  // namespace tensord
