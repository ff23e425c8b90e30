#ifndef TENSORD_LIB_KERNELS_DATA_RESUMABLE_CALL_H_
#define TENSORD_LIB_KERNELS_DATA_RESUMABLE_CALL_H_

#include <memory>
#include <optional>

#include "tensord/lib/kernels/data/dataset_function.h"
#include "tensord/lib/kernels/data/monitor.h"

namespace tensord {

// Calls of a function that cannot be interrupted or entered twice, such as a Python generator. When
// a step is cancelled its call goes on, and the next step gets the result. For one thread at a
// time.
class ResumableCall {
 public:
  // `function` outlives this object.
  explicit ResumableCall(const DatasetFunction& function) : function_(function) {}
  ResumableCall(const ResumableCall&) = delete;
  ResumableCall& operator=(const ResumableCall&) = delete;
  // Cancels the call that is under way, and waits for it.
  ~ResumableCall();

  // Waits for the call that is under way, after starting one with `args` if there is none.
  absl::StatusOr<Element> Call(IteratorContext& context, const Element& args);

 private:
  const DatasetFunction& function_;
  const Cancellation cancellation_;
  const std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
  bool is_started_ = false;
  std::optional<absl::StatusOr<Element>> result_;  // Guarded by the monitor.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_RESUMABLE_CALL_H_
