#ifndef TENSORD_LIB_FRAMEWORK_CHANGED_ROWS_H_
#define TENSORD_LIB_FRAMEWORK_CHANGED_ROWS_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/row_stripes.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The current contents of the rows that were updated while readers held a variable's value, which
// must not change under them. A row is named by the offset of its first element. The caller guards
// each stripe.
class ChangedRows {
 public:
  using Clock = std::chrono::steady_clock;

  // `value` has plain elements, and at least one axis.
  explicit ChangedRows(const Tensor& value);
  ~ChangedRows();

  int64_t row_bytes() const { return row_bytes_; }
  // Of the memory that this takes, roughly.
  int64_t num_bytes() const { return num_bytes_.load(std::memory_order_relaxed); }
  int64_t num_rows() const;
  Clock::duration age() const { return Clock::now() - created_; }

  // Null if the row has not changed.
  char* Find(int stripe, int64_t row) const {
    const auto found = stripes_[stripe].rows.find(row);
    return found == stripes_[stripe].rows.end() ? nullptr : found->second;
  }
  // Copies a row of `value` here, unless it is here already. False if that has to wait, for
  // memory or for a save.
  bool Add(int stripe, int64_t row, const Tensor& value);

  void ForEach(int stripe, absl::FunctionRef<void(int64_t row, const char* bytes)> visit) const;

 private:
  struct alignas(ABSL_CACHELINE_SIZE) Stripe {
    absl::flat_hash_map<int64_t, char*> rows;
    char* free = nullptr;  // Room for `num_free` rows.
    int64_t num_free = 0;
  };

  // Gives the stripe room for a few more rows, if it can.
  bool Refill(Stripe& stripe) ABSL_LOCKS_EXCLUDED(mu_);
  bool AddBlock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int64_t element_size_;
  const int64_t row_bytes_;
  const Clock::time_point created_ = Clock::now();
  std::atomic<int64_t> num_bytes_ = 0;  // Written under `mu_`, and read without it.
  std::array<Stripe, kNumStripes> stripes_;

  Mutex mu_;
  std::vector<Tensor> blocks_ ABSL_GUARDED_BY(mu_);
  int64_t num_free_ ABSL_GUARDED_BY(mu_) = 0;  // Rows at the start of the last block.
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_CHANGED_ROWS_H_
