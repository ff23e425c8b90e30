#ifndef TENSORD_LIB_EXECUTOR_OOM_REPORT_H_
#define TENSORD_LIB_EXECUTOR_OOM_REPORT_H_

#include "tensord/lib/executor/dataflow.h"
#include "tensord/platform/status.h"

namespace tensord {

// To an error about a tensor that could not be allocated, adds the largest tensors that the run
// holds if `list_tensors`, and otherwise how to ask for them. Leaves other errors as they are.
absl::Status WithOomReport(const absl::Status& error, const Dataflow& run, bool list_tensors);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_OOM_REPORT_H_
