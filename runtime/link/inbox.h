#ifndef TENSORD_RUNTIME_LINK_INBOX_H_
#define TENSORD_RUNTIME_LINK_INBOX_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/tensor_link.h"
#include "tensord/runtime/link/packet.h"

namespace tensord {

// Both ends derive the ticket of an offered tensor, so it needs no Want. No wanted one has it.
uint64_t OfferTicket(StepId step, EdgeId edge);

// The tensors that one end of a link is expecting, by ticket. Whatever comes for another ticket is
// dropped, so a link holds no bytes that no running step has claimed. Thread-safe.
class LinkInbox {
 public:
  // As TensorLink::Recv. Returns the ticket to ask for, unless there is no need to ask.
  std::optional<uint64_t> Expect(StepId step, const TensorKey& key, int64_t* sent_micros,
                                 DoneWith<Tensor> done);

  // These may come before they are expected, until they are dropped.
  void AddOffers(StepId step, absl::Span<const EdgeId> edges);
  void DropOffers(StepId step, absl::Span<const EdgeId> edges);

  // Takes the piece's bytes from `payload`. An error means that the peer broke the protocol.
  absl::Status OnPiece(const link::Piece& piece, int64_t sent_micros, PacketReader& payload);
  void OnFailure(const link::Failure& failure);

  // Whether no tensor is expected.
  bool empty();

  void Abandon(StepId step, const absl::Status& why);
  // Fails all that is expected, now or later.
  void Close(const absl::Status& why);

 private:
  // A tensor of which `filled` bytes have come.
  struct Assembly {
    Tensor value;
    size_t filled = 0;
  };
  struct Expected {
    StepId step = 0;
    DoneWith<Tensor> done;  // Null for an offer that no one has claimed yet.
    int64_t* sent_micros = nullptr;
    std::optional<absl::StatusOr<Tensor>> unclaimed;
    Assembly assembly;
  };

  void Complete(uint64_t ticket, absl::StatusOr<Tensor> outcome, int64_t sent_micros);
  void FailIf(absl::FunctionRef<bool(const Expected&)> matches, const absl::Status& why);

  Mutex mu_;
  absl::flat_hash_map<uint64_t, Expected> expected_ ABSL_GUARDED_BY(mu_);
  uint64_t next_ticket_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Status closed_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_INBOX_H_
