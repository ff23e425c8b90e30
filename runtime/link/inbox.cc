#include "tensord/runtime/link/inbox.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

absl::StatusOr<Tensor> AllocateFor(const link::Piece& piece) {
  const DataType dtype = FromProto(piece.dtype());
  if (IsPlain(dtype)) return Tensor::Allocate(dtype, Shape(piece.dims()));
  return Tensor::Allocate(DataType::kUint8, {static_cast<int64_t>(piece.packed_size())});
}

// Capped, since the shape is only a claim.
size_t BytesFor(const link::Piece& piece) {
  const DataType dtype = FromProto(piece.dtype());
  if (!IsPlain(dtype)) return piece.packed_size();
  double bytes = DataTypeSize(dtype);
  for (const int64_t dim : piece.dims()) {
    bytes = std::clamp(bytes * static_cast<double>(dim), 0.0, 1e18);
  }
  return static_cast<size_t>(bytes);
}

}  // namespace

std::optional<TransferId> LinkInbox::Expect(StepId step, const TensorKey& key, int64_t* sent_micros,
                                            DoneWith<Tensor> done) {
  absl::StatusOr<Tensor> outcome;
  {
    MutexLock lock(mu_);
    const auto offer =
        key.position.frame == 0 ? expected_.find(OfferedTransfer(step, key.edge)) : expected_.end();
    if (!closed_.ok()) {
      outcome = closed_;
    } else if (offer == expected_.end() || offer->second.done) {
      Expected& expected = expected_[next_id_];
      expected.owner = TransferOwner::Step(step);
      expected.done = std::move(done);
      expected.sent_micros = sent_micros;
      return next_id_++;
    } else if (auto& early = offer->second.unclaimed) {
      outcome = *std::move(early);
      expected_.erase(offer);
    } else {
      offer->second.done = std::move(done);
      offer->second.sent_micros = sent_micros;
      return std::nullopt;
    }
  }
  done(std::move(outcome));
  return std::nullopt;
}

void LinkInbox::ExpectAttached(TransferOwner owner, TransferId id, DoneWith<Tensor> done) {
  absl::Status refusal;
  {
    MutexLock lock(mu_);
    refusal =
        expected_.contains(id) ? InvalidArgument("Two tensors have one transfer id") : closed_;
    if (refusal.ok()) {
      Expected& expected = expected_[id];
      expected.owner = owner;
      expected.done = std::exchange(done, nullptr);
    }
  }
  if (done) done(refusal);
}

void LinkInbox::AddOffers(StepId step, absl::Span<const EdgeId> edges) {
  MutexLock lock(mu_);
  for (const EdgeId edge : edges)
    expected_[OfferedTransfer(step, edge)].owner = TransferOwner::Step(step);
}

void LinkInbox::DropOffers(StepId step, absl::Span<const EdgeId> edges) {
  MutexLock lock(mu_);
  for (const EdgeId edge : edges) {
    const auto offer = expected_.find(OfferedTransfer(step, edge));
    if (offer != expected_.end() && !offer->second.done) expected_.erase(offer);
  }
}

absl::StatusOr<std::optional<LinkInbox::Arrival>> LinkInbox::BeginPiece(const link::Piece& piece,
                                                                        TryAllocate try_allocate) {
  Arrival arrival{{nullptr, piece.size()}};
  size_t filled = 0;
  {
    MutexLock lock(mu_);
    const auto found = expected_.find(piece.transfer());
    if (found == expected_.end() || found->second.unclaimed) return arrival;
    arrival.bytes = std::move(found->second.bytes);
    filled = std::exchange(found->second.filled, 0);
  }
  if (piece.dtype() == tensorflow::DT_INVALID) return Arrival{arrival.destination};
  const auto allocate = [&] {
    arrival.bytes = AllocateFor(piece);
    return !absl::IsResourceExhausted(arrival.bytes.status());
  };
  if (!arrival.bytes->has_value() && !try_allocate(BytesFor(piece), allocate)) return std::nullopt;
  if (!arrival.bytes.ok()) return arrival;
  if (piece.offset() != filled || piece.size() > arrival.bytes->num_bytes() - filled) {
    return InvalidArgument("A piece does not continue its tensor");
  }
  arrival.destination.next = arrival.bytes->mutable_data() + filled;
  arrival.end = filled + piece.size();
  return arrival;
}

std::optional<absl::StatusOr<Tensor>> LinkInbox::EndPiece(TransferId id, Arrival arrival) {
  if (!arrival.bytes.ok() || !arrival.bytes->has_value() ||
      arrival.end == arrival.bytes->num_bytes()) {
    return std::move(arrival.bytes);
  }
  MutexLock lock(mu_);
  if (const auto found = expected_.find(id); found != expected_.end()) {
    found->second.bytes = *std::move(arrival.bytes);
    found->second.filled = arrival.end;
  }
  return std::nullopt;
}

void LinkInbox::Complete(TransferId id, absl::StatusOr<Tensor> outcome, int64_t sent_micros) {
  DoneWith<Tensor> done;
  {
    MutexLock lock(mu_);
    const auto found = expected_.find(id);
    if (found == expected_.end()) return;
    Expected& expected = found->second;
    if (!expected.done) {
      if (!expected.unclaimed) expected.unclaimed = std::move(outcome);
      return;
    }
    if (expected.sent_micros != nullptr) *expected.sent_micros = sent_micros;
    done = std::move(expected.done);
    expected_.erase(found);
  }
  done(std::move(outcome));
}

bool LinkInbox::empty() {
  MutexLock lock(mu_);
  return expected_.empty();
}

bool LinkInbox::has_unfinished() {
  MutexLock lock(mu_);
  return absl::c_any_of(expected_, [](const auto& entry) { return entry.second.filled > 0; });
}

void LinkInbox::Abandon(TransferOwner owner, const absl::Status& why) {
  FailIf([&](const Expected& expected) { return expected.owner == owner; }, why);
}

void LinkInbox::Close(const absl::Status& why) {
  {
    MutexLock lock(mu_);
    closed_.Update(why);
  }
  FailIf([](const Expected& /*expected*/) { return true; }, why);
}

void LinkInbox::FailIf(absl::FunctionRef<bool(const Expected&)> matches, const absl::Status& why) {
  std::vector<DoneWith<Tensor>> failed;
  {
    MutexLock lock(mu_);
    absl::erase_if(expected_, [&](auto& entry) {
      if (!matches(entry.second)) return false;
      if (entry.second.done) failed.push_back(std::move(entry.second.done));
      return true;
    });
  }
  for (DoneWith<Tensor>& done : failed) done(why);
}

}  // namespace tensord
