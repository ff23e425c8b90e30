// The older ops pass a resource as a reference to two strings: its container and its name.
#ifndef TENSORD_LIB_KERNELS_STATE_REFERENCE_HANDLE_H_
#define TENSORD_LIB_KERNELS_STATE_REFERENCE_HANDLE_H_

#include <memory>
#include <string_view>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {

Tensor AsReference(const ResourceHandle::Address& address);

// The handle, on the kernel's device, that such a reference stands for.
absl::StatusOr<ResourceHandle> FromReference(const Context& context, const Tensor& reference,
                                             std::string_view type_name);

// For a kernel that serves both an older op and one that takes a resource tensor.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> FindByHandleOrReference(const Context& context,
                                                           const Tensor& input) {
  if (input.dtype() == DataType::kResource) return FindResource<T>(context, input);
  ASSIGN_OR_RETURN(const ResourceHandle handle, FromReference(context, input, T::kTypeName));
  return context.device().resources->Lookup<T>(handle);
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_REFERENCE_HANDLE_H_
