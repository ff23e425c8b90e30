#include "tensord/lib/framework/changed_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensord/lib/framework/running_save.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/memory_shortage.h"

namespace tensord {
namespace {

constexpr int64_t kRefillBytes = 2 << 10;
constexpr int64_t kMinBlockBytes = 16 << 10;
constexpr int64_t kMaxBlockBytes = 512 << 10;
// A slot of the map, which is between half full and full.
constexpr int64_t kIndexBytesPerRow = 32;

// Of all variables' changed rows. Threads that add a block at once may each pass the budget by it.
std::atomic<int64_t> bytes_in_process = 0;

}  // namespace

ChangedRows::ChangedRows(const Tensor& value)
    : element_size_(DataTypeSize(value.dtype())),
      row_bytes_(value.shape().Product(1, value.rank()) * element_size_) {}

ChangedRows::~ChangedRows() { bytes_in_process -= num_bytes(); }

int64_t ChangedRows::num_rows() const {
  int64_t count = 0;
  for (const Stripe& stripe : stripes_) count += static_cast<int64_t>(stripe.rows.size());
  return count;
}

bool ChangedRows::Add(int stripe, int64_t row, const Tensor& value) {
  Stripe& part = stripes_[stripe];
  if (part.rows.contains(row)) return true;
  if (part.num_free == 0 && !Refill(part)) return false;
  char* const bytes = part.free + --part.num_free * row_bytes_;
  std::memcpy(bytes, value.data() + row * element_size_, row_bytes_);
  part.rows.emplace(row, bytes);
  return true;
}

bool ChangedRows::Refill(Stripe& stripe) {
  MutexLock lock(mu_);
  if (num_free_ == 0 && !AddBlock()) return false;
  stripe.num_free = std::clamp<int64_t>(kRefillBytes / row_bytes_, 1, num_free_);
  num_free_ -= stripe.num_free;
  stripe.free = blocks_.back().mutable_data() + num_free_ * row_bytes_;
  return true;
}

bool ChangedRows::AddBlock() {
  const int64_t bytes_per_row = row_bytes_ + kIndexBytesPerRow;
  const int64_t count = std::max<int64_t>(
      1, std::clamp(num_bytes() / 2, kMinBlockBytes, kMaxBlockBytes) / bytes_per_row);
  const int64_t bytes = count * bytes_per_row;
  const int64_t total = bytes_in_process;
  if (static_cast<double>(total) > RunningSave::ChangedRowsBudget()) return false;
  const KeepOffersScope keep_sessions;
  // Steps need memory too, so changed rows leave as much free as they take, up to a point.
  const auto left_free = std::min<int64_t>(total, MemoryLimitBytes() / 8);
  if (!HasRoomFor(static_cast<double>(bytes + left_free))) return false;
  absl::StatusOr<Tensor> block = Tensor::Allocate(DataType::kUint8, {count * row_bytes_});
  if (!block.ok()) return false;
  blocks_.push_back(*std::move(block));
  num_free_ = count;
  num_bytes_ += bytes;
  bytes_in_process += bytes;
  return true;
}

void ChangedRows::ForEach(int stripe, absl::FunctionRef<void(int64_t, const char*)> visit) const {
  for (const auto& [row, bytes] : stripes_[stripe].rows) visit(row, bytes);
}

}  // namespace tensord
