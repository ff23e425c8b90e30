#ifndef TENSORD_RUNTIME_LINK_OUTBOX_H_
#define TENSORD_RUNTIME_LINK_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "tensord/runtime/link/packet.h"
#include "tensord/runtime/link/transfer.h"

namespace tensord {

// What a link has yet to write. Items leave in order and together, and a ping leaves before them. A
// large tensor leaves a piece at a time, behind them and in turn with those of other owners, so
// that it holds nothing up. For one thread at a time.
class Outbox {
 public:
  // Under a millisecond on a fast network.
  static constexpr size_t kPieceBytes = size_t{1} << 20;

  // `bytes` is about how large the item will be, if not small.
  link::Item& AddItem(size_t bytes = 0);
  // For one that is made already. Assigning it would copy it into the packet's arena.
  void AddItem(std::unique_ptr<link::Item> item, size_t bytes);
  void AddPing(bool wants_answer) { ping_ = wants_answer || ping_.value_or(false); }
  void AddWant(StepId step, const TensorKey& key, TransferId id);
  void AddFailure(TransferId id, const absl::Status& status);
  // `bytes` is a plain or dead tensor, or else what PackTensor made of `unpacked`.
  void AddTensor(TransferOwner owner, TransferId id, Tensor bytes,
                 const Tensor* unpacked = nullptr);

  // Forgets what remains of its large tensors.
  void DropLargeTensors(TransferOwner owner);

  bool empty() const { return packets_.empty() && large_.empty() && !ping_; }
  // How many items, failures and small tensors wait. It only grows if the peer reads too little.
  int64_t backlog() const { return backlog_; }
  // It must not be empty.
  OutgoingPacket Take();

 private:
  struct LargeTensor {
    TransferOwner owner;
    link::Piece next;
    Tensor bytes;
    // How many packets must leave first, since any of them may announce it.
    uint64_t packets_ahead = 0;
  };

  // The newest item, which a like one may join, or null.
  link::Item* LastItem();
  // Counts an item that is about to be added to the result.
  link::Batch& BatchFor(size_t item_bytes);
  void AddLargePiece(OutgoingPacket& packet);

  std::deque<OutgoingPacket> packets_;
  std::deque<LargeTensor> large_;
  std::optional<bool> ping_;
  absl::Status last_failure_;
  int64_t backlog_ = 0;
  uint64_t packets_taken_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_OUTBOX_H_
