// What the runtime's unit tests share.
#ifndef TENSORD_RUNTIME_TESTING_FAKE_CLUSTER_H_
#define TENSORD_RUNTIME_TESTING_FAKE_CLUSTER_H_

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/core/worker_cache.h"
#include "tensord/runtime/testing/fake_worker.h"

namespace tensord {

inline const std::string kLocalTask = "/job:local/replica:0/task:0";
inline const std::string kPsTask = "/job:ps/replica:0/task:0";
inline const std::string kCpu = "/device:CPU:0";

// Two fake tasks at "local:1" and "ps:1", as the first sees them. There are no kernels.
struct FakeCluster {
  TaskAddresses addresses = {{kLocalTask, "local:1"}, {kPsTask, "ps:1"}};
  FakeWorker local{kLocalTask};
  std::shared_ptr<FakeWorker> ps = std::make_shared<FakeWorker>(kPsTask);
  WorkerCache::Dial dial = [this](const std::string& /*address*/) { return ps; };
  std::shared_ptr<WorkerCache> workers =
      std::make_shared<WorkerCache>(addresses, kLocalTask, local, dial);
  OpRegistry ops;
  Timer timer;
  ThreadPool pool{2};
  TaskEnv env{ops, pool, timer};
};

template <typename Proto>
Proto FromText(std::string_view text) {
  Proto proto;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proto)) << text;
  return proto;
}

// The result of an asynchronous call: pass `callback()` as its `done`.
template <typename Result = absl::Status>
class Later {
 public:
  auto callback() {
    return [promise = promise_](Result result) { promise->set_value(std::move(result)); };
  }
  bool ready() const {
    return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  // Waits for it.
  const Result& get() const { return future_.get(); }

 private:
  std::shared_ptr<std::promise<Result>> promise_ = std::make_shared<std::promise<Result>>();
  std::shared_future<Result> future_ = promise_->get_future().share();
};
template <typename T>
using LaterOr = Later<absl::StatusOr<T>>;

// Calls a TENSORD_METHOD with a request in text format, and waits for it.
template <typename Target, typename Base, typename Request, typename Response>
absl::StatusOr<Response> CallAndWait(Target& target,
                                     void (Base::*method)(const CallOptions&, Request,
                                                          DoneWith<Response>),
                                     std::string_view request) {
  LaterOr<Response> response;
  (target.*method)(CallOptions(), FromText<Request>(request), response.callback());
  return response.get();
}

// A partition, in text format, that receives a float on `in` and sends it on `out`.
// An edge whose ends are one device is a feed or a fetch.
std::string RelayGraph(const Edge& in, const Edge& out);

// A client's graph, in text format: the placeholders x and late on the local task, and y = -x and
// z = y + late on the ps.
std::string ClientGraphText();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_FAKE_CLUSTER_H_
