#include "tensord/lib/kernels/storage/live_table.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {

std::unique_ptr<LiveTable> LiveTable::OfLarge(const VariableRef& variable) {
  constexpr size_t kLargeBytes = size_t{16} << 20;
  // A bool from a file has to be normalized before any kernel sees it.
  if (!IsPlain(variable->dtype()) || variable->dtype() == DataType::kBool) return nullptr;
  const std::lock_guard lock(variable->mutex());
  const Tensor& value = variable->value();
  if (!value.has_value() || value.num_bytes() <= kLargeBytes) return nullptr;
  return absl::WrapUnique(new LiveTable(variable));
}

LiveTable::LiveTable(VariableRef variable)
    : variable_(std::move(variable)),
      shape_(variable_->value().shape()),
      share_(variable_->value()) {
  variable_->live_shares().push_back(&share_);
}

LiveTable::~LiveTable() {
  Tensor last_share;  // If it is that, it is freed after the lock.
  const std::lock_guard lock(variable_->mutex());
  std::vector<Tensor*>& shares = variable_->live_shares();
  shares.erase(std::find(shares.begin(), shares.end(), &share_));
  if (share_.IsSoleOwner()) last_share = std::move(share_);
  share_.Reset();
}

void LiveTable::CopyOut(int64_t offset, absl::Span<char> bytes) const {
  const std::shared_lock lock(variable_->mutex());
  std::memcpy(bytes.data(), share_.data() + offset, bytes.size());
}

absl::Status LiveTable::CopyIn(int64_t offset, std::string_view bytes) {
  const std::lock_guard lock(variable_->mutex());
  if (variable_->value().shape() != shape_) {
    return Aborted(variable_->name(), " changed its shape while it was being restored");
  }
  RETURN_IF_ERROR(MakeSoleOwner(*variable_));
  std::memcpy(variable_->value().mutable_data() + offset, bytes.data(), bytes.size());
  return absl::OkStatus();
}

}  // namespace tensord
