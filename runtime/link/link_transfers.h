#ifndef TENSORD_RUNTIME_LINK_LINK_TRANSFERS_H_
#define TENSORD_RUNTIME_LINK_LINK_TRANSFERS_H_

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/runtime/link/inbox.h"
#include "tensord/runtime/link/outbox.h"
#include "tensord/runtime/net/connection.h"

namespace tensord {

// The inbox and outbox of one end of a link, and the ways of tensors into and out of them.
// Callbacks that may outlast the link hold this. Thread-safe.
class LinkTransfers : public std::enable_shared_from_this<LinkTransfers> {
 public:
  // `connection` is flushed for all that is posted. `pool` must last until Close.
  LinkTransfers(std::weak_ptr<Connection> connection, ThreadPool& pool)
      : connection_(std::move(connection)), pool_(pool) {}

  LinkInbox& inbox() { return inbox_; }

  // `add` runs under a lock, or not at all once closed.
  void Post(absl::FunctionRef<void(Outbox&)> add);
  // Nothing if nothing waits.
  std::optional<OutgoingPacket> Take();
  // As Outbox::backlog.
  int64_t backlog();
  // Drops what has not been written.
  void Close();

  // Sends a tensor, or why there is none.
  void Send(TransferOwner owner, TransferId id, absl::StatusOr<Tensor> value);
  // Delivers what LinkInbox::EndPiece gave for `piece`.
  void Deliver(const link::Piece& piece, absl::StatusOr<Tensor> bytes, int64_t sent_micros);
  // Whether a tensor is in the pool, on its way to the outbox.
  bool is_packing() const { return num_packing_ > 0; }
  // Or on its way from the inbox.
  bool is_unpacking() const { return unpacking_.use_count() > 1; }

  // Posts a call or a reply, and then the tensors that its attachments name.
  void PostWithTensors(link::Item item, std::vector<Tensor> tensors);
  void ReceiveAttached(TransferOwner owner, const link::Attachments& attachments,
                       DoneWith<std::vector<Tensor>> done);

 private:
  void PackAndSend(TransferOwner owner, TransferId id, const Tensor& value);
  // For work that would hold up the link. It is dropped once closed.
  void Offload(absl::AnyInvocable<void()> work);

  const std::weak_ptr<Connection> connection_;
  ThreadPool& pool_;
  LinkInbox inbox_;
  std::atomic<uint64_t> num_attached_ = 0;
  std::atomic<int> num_packing_ = 0;
  const std::shared_ptr<void> unpacking_ = std::make_shared<bool>();  // Each such job has a copy.
  Mutex mu_;
  Outbox outbox_ ABSL_GUARDED_BY(mu_);
  std::thread::id flushed_by_ ABSL_GUARDED_BY(mu_);
  bool is_closed_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_TRANSFERS_H_
