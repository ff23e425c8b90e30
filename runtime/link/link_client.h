#ifndef TENSORD_RUNTIME_LINK_LINK_CLIENT_H_
#define TENSORD_RUNTIME_LINK_LINK_CLIENT_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/link/link_transfers.h"

namespace tensord {

// The calls that one end of a link makes. They are those of WorkerInterface and EagerPeer that
// carry tensors, which here are neither copied nor limited to 2 GiB. Thread-safe.
class LinkClient : public std::enable_shared_from_this<LinkClient> {
 public:
  // `timer` must last until Close.
  LinkClient(std::shared_ptr<LinkTransfers> transfers, Timer& timer)
      : transfers_(std::move(transfers)), timer_(timer) {}

  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done);
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done);
  void FetchHandles(const CallOptions& options, uint64_t context_id, EagerPeer::Handles handles,
                    DoneWith<std::vector<Tensor>> done);
  // It follows the step's RunGraph, which a call on another connection could overtake.
  void CleanupGraph(const CallOptions& options, StepId step, Done done);

  void OnReply(link::Reply reply, int64_t sent_micros);
  bool has_calls();
  // Fails the calls, now and later.
  void Close(const absl::Status& why);

 private:
  struct Answer {
    link::Reply reply;
    std::vector<Tensor> tensors;
    int64_t sent_micros = 0;
  };
  struct Waiting {
    DoneWith<Answer> done;
    Cancellation::Subscription on_cancel;
    Timer::Alarm deadline;
  };

  // `item` is a call, and has a name for each of `tensors`.
  void Call(const CallOptions& options, link::Item item, std::vector<Tensor> tensors,
            DoneWith<Answer> done);
  // Null if the call has ended.
  DoneWith<Answer> TakeCallback(uint64_t call);
  void GiveUp(uint64_t call, const absl::Status& why);
  void End(uint64_t call, absl::StatusOr<Answer> outcome);

  const std::shared_ptr<LinkTransfers> transfers_;
  Timer& timer_;
  Mutex mu_;
  absl::Status closed_ ABSL_GUARDED_BY(mu_);
  uint64_t next_call_ ABSL_GUARDED_BY(mu_) = 0;
  absl::flat_hash_map<uint64_t, Waiting> waiting_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_CLIENT_H_
