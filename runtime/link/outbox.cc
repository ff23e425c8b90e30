#include "tensord/runtime/link/outbox.h"

#include <algorithm>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

constexpr size_t kSmallItemBytes = 32;

}  // namespace

link::Item& Outbox::AddItem(size_t bytes) { return *BatchFor(bytes).add_items(); }

void Outbox::AddItem(std::unique_ptr<link::Item> item, size_t bytes) {
  BatchFor(bytes).mutable_items()->AddAllocated(item.release());
}

void Outbox::AddWant(StepId step, const TensorKey& key, TransferId id) {
  if (link::Item* last = LastItem(); last != nullptr && last->has_want()) {
    link::Want& want = *last->mutable_want();
    if (want.step_id() == step && want.frame() == key.position.frame &&
        want.iteration() == key.position.iteration &&
        want.first_transfer() + want.edges_size() == id) {
      return want.add_edges(key.edge);
    }
  }
  link::Want& want = *AddItem().mutable_want();
  want.set_step_id(step);
  want.set_frame(key.position.frame);
  want.set_iteration(key.position.iteration);
  want.set_first_transfer(id);
  want.add_edges(key.edge);
}

void Outbox::AddFailure(TransferId id, const absl::Status& status) {
  if (link::Item* last = LastItem();
      last != nullptr && last->has_failure() && status == last_failure_) {
    ++backlog_;
    return last->mutable_failure()->add_transfers(id);
  }
  last_failure_ = status;
  link::Failure& failure = *AddItem(status.message().size()).mutable_failure();
  failure.add_transfers(id);
  *failure.mutable_error() = ToLinkError(status);
}

void Outbox::AddTensor(TransferOwner owner, TransferId id, Tensor bytes, const Tensor* unpacked) {
  const Tensor& value = unpacked != nullptr ? *unpacked : bytes;
  const size_t size = bytes.has_value() ? bytes.num_bytes() : 0;
  const bool is_large = size > kPieceBytes;
  link::Piece& piece = is_large ? large_.emplace_back().next : *AddItem().mutable_piece();
  piece.set_transfer(id);
  if (!value.has_value()) return;
  piece.set_dtype(ToProto(value.dtype()));
  piece.mutable_dims()->Assign(value.shape().dims().begin(), value.shape().dims().end());
  if (unpacked != nullptr) piece.set_packed_size(size);
  if (is_large) {
    large_.back().owner = owner;
    large_.back().bytes = std::move(bytes);
    large_.back().packets_ahead = packets_taken_ + packets_.size();
  } else {
    piece.set_size(size);
    packets_.back().AddPayload(bytes, 0, size);
  }
}

void Outbox::DropLargeTensors(TransferOwner owner) {
  large_.erase(std::remove_if(large_.begin(), large_.end(),
                              [&](const LargeTensor& each) { return each.owner == owner; }),
               large_.end());
}

OutgoingPacket Outbox::Take() {
  OutgoingPacket packet;
  if (const std::optional<bool> wants_answer = std::exchange(ping_, std::nullopt)) {
    packet.batch->add_items()->set_ping(*wants_answer);
    return packet;
  }
  if (!packets_.empty()) {
    packet = std::move(packets_.front());
    packets_.pop_front();
    ++packets_taken_;
    for (const link::Item& item : packet.batch->items()) {
      backlog_ -= std::max(1, item.failure().transfers_size());
    }
  }
  if (packet.approximate_bytes < 2 * kPieceBytes) AddLargePiece(packet);
  return packet;
}

void Outbox::AddLargePiece(OutgoingPacket& packet) {
  const auto found = std::find_if(large_.begin(), large_.end(), [&](const LargeTensor& each) {
    return each.packets_ahead <= packets_taken_;
  });
  if (found == large_.end()) return;
  const TransferOwner owner = found->owner;
  link::Piece& next = found->next;
  next.set_size(std::min<size_t>(kPieceBytes, found->bytes.num_bytes() - next.offset()));
  *packet.batch->add_items()->mutable_piece() = next;
  packet.AddPayload(found->bytes, next.offset(), next.size());
  next.set_offset(next.offset() + next.size());
  if (next.offset() == found->bytes.num_bytes()) large_.erase(found);
  const auto is_of_another = [&](const LargeTensor& each) { return !(each.owner == owner); };
  if (std::any_of(large_.begin(), large_.end(), is_of_another)) {
    std::stable_partition(large_.begin(), large_.end(), is_of_another);
  }
}

link::Item* Outbox::LastItem() {
  return packets_.empty() ? nullptr : &*packets_.back().batch->mutable_items()->rbegin();
}

link::Batch& Outbox::BatchFor(size_t item_bytes) {
  if (packets_.empty() || packets_.back().approximate_bytes >= kPieceBytes) packets_.emplace_back();
  packets_.back().approximate_bytes += item_bytes + kSmallItemBytes;
  ++backlog_;
  return *packets_.back().batch;
}

}  // namespace tensord
