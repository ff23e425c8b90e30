#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_H_

#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// A variable of either kind: a resource handle leads to one, and so does a reference.
//
// A value that has been read never changes. So a writer holds `mutex` exclusively, and overwrites
// `value` only as its sole owner; otherwise it puts a fresh tensor in its place. A reader of a few
// rows holds `mutex` shared instead of keeping a copy, which would force the writer to copy.
class Variable : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow3VarE";

  Variable(std::string name, DataType dtype) : name_(std::move(name)), dtype_(dtype) {}

  const std::string& name() const { return name_; }
  DataType dtype() const { return dtype_; }

  std::shared_mutex& mutex() const { return mutex_; }
  // Guarded by `mutex`. It has no value until assigned, and then always has `dtype`.
  Tensor& value() { return value_; }
  // Guarded by `mutex`. Shares of a value that accept sparse updates, and so force no copy on them.
  // Their holders read them only with `mutex` held. That is how a table is saved while it trains.
  std::vector<Tensor*>& live_shares() { return live_shares_; }

  // The current value, or `Uninitialized()`.
  absl::StatusOr<Tensor> Read() const {
    std::shared_lock lock(mutex_);
    if (!value_.has_value()) return Uninitialized();
    return value_;
  }

  absl::Status Uninitialized() const {
    return FailedPrecondition("Attempting to use uninitialized value ", name_);
  }

 private:
  const std::string name_;
  const DataType dtype_;
  mutable std::shared_mutex mutex_;
  Tensor value_;
  std::vector<Tensor*> live_shares_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_H_
