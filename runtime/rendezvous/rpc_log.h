#ifndef TENSORD_RUNTIME_RENDEZVOUS_RPC_LOG_H_
#define TENSORD_RUNTIME_RENDEZVOUS_RPC_LOG_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/container/linked_hash_map.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/worker.pb.h"

namespace tensord {

// The tensors that a task received while some master was tracing. Thread-safe.
class RpcLog {
 public:
  static constexpr std::string_view kTransferName = "RecvTensor";

  bool enabled() const { return tracers_.load(std::memory_order_relaxed) > 0; }

  // Records a transfer that has just ended.
  void Record(StepId step, const Edge& edge, int64_t bytes, int64_t start_micros);

  // Each request to enable needs one to disable. Fetching a step's entries removes them.
  tensorflow::LoggingResponse Serve(const tensorflow::LoggingRequest& request);

 private:
  std::atomic<int64_t> tracers_ = 0;  // Written under `mu_`; publishes no other data.
  Mutex mu_;
  absl::linked_hash_map<StepId, tensorflow::StepStats> steps_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RENDEZVOUS_RPC_LOG_H_
