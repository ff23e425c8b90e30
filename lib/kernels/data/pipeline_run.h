#ifndef TENSORD_LIB_KERNELS_DATA_PIPELINE_RUN_H_
#define TENSORD_LIB_KERNELS_DATA_PIPELINE_RUN_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_function.h"
#include "tensord/lib/kernels/data/monitor.h"

namespace tensord {

// One pass over a dataset for the kernels of any steps, which it serves one at a time. Thread-safe.
class PipelineRun {
 public:
  enum class Reader {
    kOneKernel,  // It reads to the end, so nothing is gained by a prefetch that was not asked for.
    kManySteps,
  };

  // Does not block. Any thread may drop the result, since it is destroyed on one that may block.
  static std::shared_ptr<PipelineRun> Start(const Context& context, DatasetPtr dataset);
  // For a kernel that may block, and reads all that it wants before it returns.
  PipelineRun(const Context& context, DatasetPtr dataset, Reader reader);

  const DatasetPtr& dataset() const { return dataset_; }
  IteratorContext MakeContext(const Cancellation& cancellation) {
    return {pipeline_, cancellation};
  }

  // As Next if that would not block, and otherwise returns nothing. Any thread may call it.
  std::optional<absl::StatusOr<bool>> TryNext(const Cancellation& cancellation, Element& element);

  // These block. `Restore` is for a run that has just been started.
  absl::StatusOr<bool> Next(const Cancellation& cancellation, Element& element);
  absl::StatusOr<std::string> Save(const Cancellation& cancellation, ExternalStatePolicy policy);
  absl::Status Restore(const Cancellation& cancellation, std::string_view saved);
  // Ends the pass, and with it all work in the background. No call may be under way.
  void Close() { cursor_.Close(); }

 private:
  // Gives the cursor to one caller.
  class Lease;

  Pipeline pipeline_;
  const DatasetPtr dataset_;
  const std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
  bool is_leased_ = false;  // Guarded by the monitor's lock.
  Cursor cursor_;
};

// Calls `visit(iterator_context, element)` for each element of the kernel's first input. Blocks.
absl::Status ForEachElement(const Context& context,
                            absl::FunctionRef<absl::Status(IteratorContext&, Element&)> visit);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_PIPELINE_RUN_H_
