// How kernels name resources and reach them through handles.
#ifndef TENSORD_LIB_KERNELS_STATE_RESOURCE_ACCESS_H_
#define TENSORD_LIB_KERNELS_STATE_RESOURCE_ACCESS_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {

// The "shared_name" that asks HandleOp for an anonymous resource.
inline constexpr std::string_view kAnonymousResourceName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// An address on the node's device, from its "container" and "shared_name" attrs. The name is
// `default_name` if the node shares none. Rejects a node with a malformed name.
ResourceHandle::Address AddressOfNode(const Attrs& attrs, std::string_view type_name,
                                      std::string default_name);

// For a kernel to keep. If its node shares no name, the handle owns a private resource, which so
// ends with the session.
ResourceHandle SharedOrPrivateHandle(const Attrs& attrs, std::string_view type_name);

// A kernel that gives the handle of a resource without making the resource. Its "shared_name" may
// be any name, the empty one included, or the one that asks for an anonymous resource: a new one
// on each run, which ends with the last copy of its handle.
class HandleOp {
 public:
  HandleOp(const Attrs& attrs, std::string_view type_name,
           std::vector<std::pair<DataType, PartialShape>> dtypes_and_shapes = {});

  absl::StatusOr<Tensor> operator()(Context& context) const;

 private:
  Tensor handle_;
  bool is_anonymous_;
};

// The handle in a resource tensor, which must be for the kernel's own device. Never null.
absl::StatusOr<const ResourceHandle*> LocalHandle(const Context& context, const Tensor& input);

template <typename T>
absl::StatusOr<std::shared_ptr<T>> FindResource(const Context& context, const Tensor& input) {
  ASSIGN_OR_RETURN(const ResourceHandle* handle, LocalHandle(context, input));
  return context.device().resources->Lookup<T>(*handle);
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_RESOURCE_ACCESS_H_
