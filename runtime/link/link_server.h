#ifndef TENSORD_RUNTIME_LINK_LINK_SERVER_H_
#define TENSORD_RUNTIME_LINK_LINK_SERVER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/link/link_transfers.h"

namespace tensord {

// Serves the calls that come to one end of a link. Thread-safe.
class LinkServer : public std::enable_shared_from_this<LinkServer> {
 public:
  // `worker` and `eager` must last until Close.
  LinkServer(std::shared_ptr<LinkTransfers> transfers, WorkerInterface& worker, EagerPeer& eager)
      : transfers_(std::move(transfers)), worker_(worker), eager_(eager) {}

  // The call begins once its tensors have come, and the result has been called. `link` is the one
  // that it came by.
  absl::AnyInvocable<void()> OnCall(link::Call call, std::shared_ptr<TensorLink> link);
  void OnCancel(uint64_t call);
  void CleanUp(StepId step, DoneWith<std::vector<Tensor>> done);

  // Those that have not begun by now get no answer. The peer makes them again, of the successor.
  void BeginNoMoreCalls() { is_frozen_ = true; }
  bool has_calls();
  // Cancels the calls.
  void Close(const absl::Status& why);

 private:
  struct Served;

  // Called for each of the two things that a call waits for.
  void Advance(const std::shared_ptr<Served>& served);
  void RunGraph(const std::shared_ptr<Served>& served, DoneWith<std::vector<Tensor>> done);
  void Answer(Served& served, absl::StatusOr<std::vector<Tensor>> outcome);

  const std::shared_ptr<LinkTransfers> transfers_;
  WorkerInterface& worker_;
  EagerPeer& eager_;
  const std::shared_ptr<CallerConnection> caller_ = std::make_shared<CallerConnection>();
  std::atomic<bool> is_frozen_ = false;
  Mutex mu_;
  absl::flat_hash_map<uint64_t, Cancellation> served_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_SERVER_H_
