// Handles of the resources that end with their step.
#ifndef TENSORD_LIB_KERNELS_LISTS_STEP_HANDLE_H_
#define TENSORD_LIB_KERNELS_LISTS_STEP_HANDLE_H_

#include <memory>
#include <string>
#include <utility>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {

// The handle of the step's resource of this type and name. If there is none, `create` makes it, and
// returns a StatusOr of its shared_ptr. Of two that race to make one, only the first is kept.
template <typename T, typename Create>
absl::StatusOr<Tensor> StepHandle(const Context& context, std::string name, Create create) {
  ResourceMgr& resources = *context.step().resources;
  ResourceHandle handle(
      {context.device().name, "_step", std::move(name), std::string(T::kTypeName)});
  if (!resources.Lookup<T>(handle).ok()) {
    ASSIGN_OR_RETURN(std::shared_ptr<T> resource, create());
    RETURN_IF_ERROR(
        resources.LookupOrCreate<T>(handle, [&] { return std::move(resource); }).status());
  }
  return Tensor::Scalar(std::move(handle));
}

template <typename T>
absl::StatusOr<std::shared_ptr<T>> FindStepResource(const Context& context, const Tensor& handle) {
  if (handle.num_elements() == 0) return InvalidArgument("Empty resource handle");
  return context.step().resources->Lookup<T>(handle.scalar<ResourceHandle>());
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_STEP_HANDLE_H_
