#ifndef TENSORD_RUNTIME_LINK_INBOX_H_
#define TENSORD_RUNTIME_LINK_INBOX_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/link/packet.h"
#include "tensord/runtime/link/transfer.h"

namespace tensord {

// The tensors that one end of a link is expecting, by transfer id. Whatever comes for another id is
// dropped, so a link holds no bytes that no running step or call has claimed. Thread-safe.
class LinkInbox {
 public:
  // A piece whose bytes are being read.
  struct Arrival {
    PacketReader::Destination destination;
    // What they belong to. An error, or no value, if they are skipped.
    absl::StatusOr<Tensor> bytes{std::in_place};
    size_t end = 0;
  };

  // As TensorLink::Recv. Returns the id to ask for, unless there is no need to ask.
  std::optional<TransferId> Expect(StepId step, const TensorKey& key, int64_t* sent_micros,
                                   DoneWith<Tensor> done);
  void ExpectAttached(TransferOwner owner, TransferId id, DoneWith<Tensor> done);

  // These may come before they are expected, until they are dropped.
  void AddOffers(StepId step, absl::Span<const EdgeId> edges);
  void DropOffers(StepId step, absl::Span<const EdgeId> edges);

  // As Connection::TryAllocate.
  using TryAllocate = absl::FunctionRef<bool(size_t bytes, absl::FunctionRef<bool()> allocate)>;

  // An error means that the peer broke the protocol. Nothing means that the piece waits for memory.
  absl::StatusOr<std::optional<Arrival>> BeginPiece(const link::Piece& piece,
                                                    TryAllocate try_allocate);
  // Once its destination is full. After a tensor's last piece this gives its bytes, for Complete.
  std::optional<absl::StatusOr<Tensor>> EndPiece(TransferId id, Arrival arrival);
  void Complete(TransferId id, absl::StatusOr<Tensor> outcome, int64_t sent_micros = 0);

  // Whether no tensor is expected.
  bool empty();
  // Whether one has come in part.
  bool has_unfinished();

  void Abandon(TransferOwner owner, const absl::Status& why);
  // Fails all that is expected, now or later.
  void Close(const absl::Status& why);

 private:
  struct Expected {
    TransferOwner owner;
    DoneWith<Tensor> done;  // Null for an offer that no one has claimed yet.
    int64_t* sent_micros = nullptr;
    std::optional<absl::StatusOr<Tensor>> unclaimed;
    // Between pieces: the tensor's bytes, and how many have come.
    Tensor bytes;
    size_t filled = 0;
  };

  void FailIf(absl::FunctionRef<bool(const Expected&)> matches, const absl::Status& why);

  Mutex mu_;
  absl::flat_hash_map<TransferId, Expected> expected_ ABSL_GUARDED_BY(mu_);
  TransferId next_id_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Status closed_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_INBOX_H_
