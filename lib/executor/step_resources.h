// The resources of a suspended run that end with its step: its TensorArrays and stacks.
#ifndef TENSORD_LIB_EXECUTOR_STEP_RESOURCES_H_
#define TENSORD_LIB_EXECUTOR_STEP_RESOURCES_H_

#include "tensord/lib/executor/suspended_run.h"
#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {

// Appends them to `run`.
absl::Status CaptureStepResources(ResourceMgr& resources, SuspendedRun& run);
absl::Status LoadStepResources(const SuspendedRun& run, ResourceMgr& resources);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_STEP_RESOURCES_H_
