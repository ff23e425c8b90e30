#ifndef TENSORD_RUNTIME_TESTING_FAKE_WORKER_H_
#define TENSORD_RUNTIME_TESTING_FAKE_WORKER_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/worker_interface.h"

namespace tensord {

// One method of a FakeWorker. It records its requests, and by default gives an empty response.
template <typename Request, typename Response>
class FakeMethod {
 public:
  using Script = std::function<void(const CallOptions&, const Request&, DoneWith<Response>)>;

  void Does(Script script) {
    MutexLock lock(mu_);
    script_ = std::move(script);
  }
  void Gives(const absl::StatusOr<Response>& outcome) {
    Does([outcome](const auto& /*options*/, const auto& /*request*/, auto done) { done(outcome); });
  }
  // Each call waits for its cancellation, or for `Release`.
  void Blocks() {
    Does([this](const CallOptions& options, const auto& /*request*/, auto done) {
      const Cancellation over;
      auto wait = std::make_shared<std::vector<Cancellation::Subscription>>();
      wait->push_back(options.cancellation.Propagate(over));
      wait->push_back(released_.Propagate(over));
      auto end = over.OnCancel([wait, done = std::move(done)](auto why) mutable { done(why); });
      wait->push_back(std::move(end));
    });
  }
  void Release(const absl::Status& failure) { released_.Cancel(failure); }

  // All so far, once there are `count`.
  std::vector<Request> requests(size_t count = 0) {
    MutexLock lock(mu_);
    while (requests_.size() < count) called_.Wait(mu_);
    return requests_;
  }

  void Call(const CallOptions& options, const Request& request, DoneWith<Response> done) {
    Script script;
    {
      MutexLock lock(mu_);
      requests_.push_back(request);
      script = script_;
      called_.NotifyAll();
    }
    script ? script(options, request, std::move(done)) : done(Response());
  }

 private:
  const Cancellation released_;
  Mutex mu_;
  CondVar called_;
  Script script_ ABSL_GUARDED_BY(mu_);
  std::vector<Request> requests_ ABSL_GUARDED_BY(mu_);
};

// Looks like a stock task with one device, runs nothing, and gives 42 for each fetch.
class FakeWorker final : public WorkerInterface {
 public:
  static constexpr Incarnation kIncarnation = 7;

  explicit FakeWorker(const std::string& task);

#define TENSORD_FAKE(Name) \
  TENSORD_METHOD(Name) override { on.Name.Call(options, request, std::move(done)); }
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_FAKE)
#undef TENSORD_FAKE
  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override;
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override;

  struct {
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define TENSORD_FAKE(Name) FakeMethod<tensorflow::Name##Request, tensorflow::Name##Response> Name;
    // NOLINTEND(bugprone-macro-parentheses)
    TENSORD_PLAIN_WORKER_METHODS(TENSORD_FAKE)
    TENSORD_FAKE(RunGraph)
#undef TENSORD_FAKE
    FakeMethod<tensorflow::RecvTensorRequest, ReceivedTensor> RecvTensor;
  } on;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_FAKE_WORKER_H_
