#ifndef TENSORD_RUNTIME_LINK_OUTBOX_H_
#define TENSORD_RUNTIME_LINK_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <deque>

#include "tensord/runtime/core/tensor_link.h"
#include "tensord/runtime/link/packet.h"

namespace tensord {

// What a link has yet to write. Items leave in order and together. A large tensor leaves a piece
// at a time, behind them, so that it holds nothing up. For one thread at a time.
class Outbox {
 public:
  // Small enough to stay in the cache between gRPC's read and the receiver's copy.
  static constexpr size_t kPieceBytes = size_t{1} << 20;

  // `bytes` is about how large the item will be, if not small.
  link::Item& AddItem(size_t bytes = 0);
  void AddWant(StepId step, const TensorKey& key, uint64_t ticket);
  void AddFailure(uint64_t ticket, const absl::Status& status);
  // `value` is plain or dead. With `is_proto` it holds the bytes of a TensorProto.
  void AddTensor(StepId step, uint64_t ticket, Tensor value, bool is_proto);

  // Forgets what remains of the step's large tensors.
  void DropLargeTensors(StepId step);

  bool empty() const { return packets_.empty() && large_.empty(); }
  // How many items, failures and small tensors wait. It only grows if the peer reads too little.
  int64_t backlog() const { return backlog_; }
  // It must not be empty.
  OutgoingPacket Take();

 private:
  struct Transfer {
    StepId step;
    uint64_t ticket;
    Tensor value;
    bool is_proto;
    size_t sent = 0;
  };

  // The newest item, which a like one may join, or null.
  link::Item* LastItem();
  // Returns whether that was the last piece.
  static bool AddPiece(Transfer& transfer, OutgoingPacket& packet);
  OutgoingPacket& PacketWithRoom();

  std::deque<OutgoingPacket> packets_;
  std::deque<Transfer> large_;
  int64_t backlog_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_OUTBOX_H_
