#include "tensord/runtime/link/link_transfers.h"

#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/link/tensor_packing.h"

namespace tensord {

void LinkTransfers::Post(absl::FunctionRef<void(Outbox&)> add) {
  {
    MutexLock lock(mu_);
    if (is_closed_) return;
    add(outbox_);
    // The flush that this thread has asked for goes on until the outbox is empty.
    const std::thread::id thread = std::this_thread::get_id();
    if (std::exchange(flushed_by_, thread) == thread) return;
  }
  if (const std::shared_ptr<Connection> connection = connection_.lock()) connection->Flush();
}

std::optional<OutgoingPacket> LinkTransfers::Take() {
  MutexLock lock(mu_);
  if (!outbox_.empty()) return outbox_.Take();
  flushed_by_ = {};
  return std::nullopt;
}

int64_t LinkTransfers::backlog() {
  MutexLock lock(mu_);
  return outbox_.backlog();
}

void LinkTransfers::Close() {
  Outbox unsent;  // Freed after the lock is released.
  MutexLock lock(mu_);
  is_closed_ = true;
  std::swap(unsent, outbox_);
}

void LinkTransfers::Offload(absl::AnyInvocable<void()> work) {
  MutexLock lock(mu_);
  if (!is_closed_) pool_.Schedule(std::move(work));
}

void LinkTransfers::Send(TransferOwner owner, TransferId id, absl::StatusOr<Tensor> value) {
  if (!value.ok()) return Post([&](Outbox& outbox) { outbox.AddFailure(id, value.status()); });
  if (!value->has_value() || IsPlain(value->dtype())) {
    return Post([&](Outbox& outbox) { outbox.AddTensor(owner, id, *std::move(value)); });
  }
  if (!IsSlowToPack(*value)) return PackAndSend(owner, id, *value);
  ++num_packing_;
  Offload([self = shared_from_this(), owner, id, value = *std::move(value)] {
    self->PackAndSend(owner, id, value);
    --self->num_packing_;
  });
}

void LinkTransfers::PackAndSend(TransferOwner owner, TransferId id, const Tensor& value) {
  absl::StatusOr<Tensor> bytes = CatchExceptions([&] { return PackTensor(value); });
  Post([&](Outbox& outbox) {
    if (!bytes.ok()) return outbox.AddFailure(id, bytes.status());
    outbox.AddTensor(owner, id, *std::move(bytes), &value);
  });
}

void LinkTransfers::Deliver(const link::Piece& piece, absl::StatusOr<Tensor> bytes,
                            int64_t sent_micros) {
  const DataType dtype = FromProto(piece.dtype());
  if (!bytes.ok() || !bytes->has_value() || IsPlain(dtype)) {
    if (bytes.ok()) NormalizeBools(*bytes);
    return inbox_.Complete(piece.transfer(), std::move(bytes), sent_micros);
  }
  const bool is_slow = bytes->num_bytes() > Outbox::kPieceBytes;
  auto unpack = [self = shared_from_this(), id = piece.transfer(), dtype,
                 shape = Shape(piece.dims()), bytes = *std::move(bytes), sent_micros]() mutable {
    absl::StatusOr<Tensor> value = UnpackTensor(dtype, shape, bytes);
    bytes.Reset();
    self->inbox_.Complete(id, std::move(value), sent_micros);
  };
  if (!is_slow) return unpack();
  Offload([busy = unpacking_, unpack = std::move(unpack)]() mutable { unpack(); });
}

void LinkTransfers::PostWithTensors(link::Item item, std::vector<Tensor> tensors) {
  const TransferOwner owner = item.has_call() ? TransferOwner::Call(item.call().id())
                                              : TransferOwner::Reply(item.reply().id());
  const uint64_t first = num_attached_.fetch_add(tensors.size(), std::memory_order_relaxed);
  if (!tensors.empty()) {
    (item.has_call() ? item.mutable_call()->mutable_attachments()
                     : item.mutable_reply()->mutable_attachments())
        ->set_first_transfer(first);
  }
  const size_t size = item.ByteSizeLong();
  auto owned = std::make_unique<link::Item>(std::move(item));
  const BatchScope together;
  Post([&](Outbox& outbox) { outbox.AddItem(std::move(owned), size); });
  for (size_t i = 0; i < tensors.size(); ++i) {
    Send(owner, AttachedTransfer(first + i), std::move(tensors[i]));
  }
}

void LinkTransfers::ReceiveAttached(TransferOwner owner, const link::Attachments& attachments,
                                    DoneWith<std::vector<Tensor>> done) {
  if (attachments.names().empty()) return done(std::vector<Tensor>());
  auto tensors = std::make_unique<std::vector<Tensor>>(attachments.names_size());
  std::vector<Tensor>& places = *tensors;
  ForEachAsync(
      places.size(),
      [&](size_t i, Done arrived) {
        inbox_.ExpectAttached(owner, AttachedTransfer(attachments.first_transfer() + i),
                              [&place = places[i],
                               arrived = std::move(arrived)](absl::StatusOr<Tensor> value) mutable {
                                if (!value.ok()) return arrived(value.status());
                                place = *std::move(value);
                                arrived(absl::OkStatus());
                              });
      },
      [tensors = std::move(tensors), done = std::move(done)](const absl::Status& status) mutable {
        status.ok() ? done(std::move(*tensors)) : done(status);
      });
}

}  // namespace tensord
