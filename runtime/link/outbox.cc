#include "tensord/runtime/link/outbox.h"

#include <algorithm>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

constexpr size_t kSmallItemBytes = 32;

}  // namespace

link::Item& Outbox::AddItem(size_t bytes) {
  OutgoingPacket& packet = PacketWithRoom();
  packet.approximate_bytes += bytes + kSmallItemBytes;
  ++backlog_;
  return *packet.batch.add_items();
}

void Outbox::AddWant(StepId step, const TensorKey& key, uint64_t ticket) {
  if (link::Item* last = LastItem(); last != nullptr && last->has_want()) {
    link::Want& want = *last->mutable_want();
    if (want.step_id() == step && want.frame() == key.position.frame &&
        want.iteration() == key.position.iteration &&
        want.first_ticket() + want.edges_size() == ticket) {
      return want.add_edges(key.edge);
    }
  }
  link::Want& want = *AddItem().mutable_want();
  want.set_step_id(step);
  want.set_frame(key.position.frame);
  want.set_iteration(key.position.iteration);
  want.set_first_ticket(ticket);
  want.add_edges(key.edge);
}

void Outbox::AddFailure(uint64_t ticket, const absl::Status& status) {
  if (link::Item* last = LastItem(); last != nullptr && last->has_failure()) {
    link::Failure& failure = *last->mutable_failure();
    if (failure.code() == status.raw_code() && failure.message() == status.message() &&
        failure.is_derived() == IsDerived(status)) {
      ++backlog_;
      return failure.add_tickets(ticket);
    }
  }
  link::Failure& failure = *AddItem(status.message().size()).mutable_failure();
  failure.add_tickets(ticket);
  failure.set_code(status.raw_code());
  failure.set_message(status.message());
  failure.set_is_derived(IsDerived(status));
}

void Outbox::AddTensor(StepId step, uint64_t ticket, Tensor value, bool is_proto) {
  Transfer transfer{step, ticket, std::move(value), is_proto};
  if (transfer.value.has_value() && transfer.value.num_bytes() > kPieceBytes) {
    large_.push_back(std::move(transfer));
  } else {
    AddPiece(transfer, PacketWithRoom());
    ++backlog_;
  }
}

void Outbox::DropLargeTensors(StepId step) {
  large_.erase(std::remove_if(large_.begin(), large_.end(),
                              [&](const Transfer& transfer) { return transfer.step == step; }),
               large_.end());
}

OutgoingPacket Outbox::Take() {
  OutgoingPacket packet;
  if (!packets_.empty()) {
    packet = std::move(packets_.front());
    packets_.pop_front();
    for (const link::Item& item : packet.batch.items()) {
      backlog_ -= std::max(1, item.failure().tickets_size());
    }
  }
  if (!large_.empty() && packet.approximate_bytes < 2 * kPieceBytes &&
      AddPiece(large_.front(), packet)) {
    large_.pop_front();
  }
  return packet;
}

link::Item* Outbox::LastItem() {
  return packets_.empty() ? nullptr : &*packets_.back().batch.mutable_items()->rbegin();
}

bool Outbox::AddPiece(Transfer& transfer, OutgoingPacket& packet) {
  link::Piece& piece = *packet.batch.add_items()->mutable_piece();
  packet.approximate_bytes += kSmallItemBytes;
  piece.set_ticket(transfer.ticket);
  const Tensor& value = transfer.value;
  if (!value.has_value()) return true;
  piece.set_dtype(ToProto(value.dtype()));
  piece.mutable_dims()->Assign(value.shape().dims().begin(), value.shape().dims().end());
  piece.set_is_proto(transfer.is_proto);
  piece.set_offset(transfer.sent);
  piece.set_size(std::min(kPieceBytes, value.num_bytes() - transfer.sent));
  packet.AddPayload(value, piece.offset(), piece.size());
  transfer.sent += piece.size();
  return transfer.sent == value.num_bytes();
}

OutgoingPacket& Outbox::PacketWithRoom() {
  if (packets_.empty() || packets_.back().approximate_bytes >= kPieceBytes) packets_.emplace_back();
  return packets_.back();
}

}  // namespace tensord
