#include "tensord/lib/kernels/state/reference_handle.h"

#include <string>

#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

Tensor AsReference(const ResourceHandle::Address& address) {
  return Tensor::Scalar(
      std::make_shared<Variable>(address.name, DataType::kString,
                                 Tensor::Vector<std::string>({address.container, address.name})));
}

absl::StatusOr<ResourceHandle> FromReference(const Context& context, const Tensor& reference,
                                             std::string_view type_name) {
  ASSIGN_OR_RETURN(const Tensor names,
                   ValueSnapshot::ReadBlocking(*reference.scalar<VariableRef>()));
  if (names.num_elements() != 2) {
    return InvalidArgument("A handle must have 2 elements, but has shape ", names.shape());
  }
  return ResourceHandle({context.device().name, names.data<std::string>()[0],
                         names.data<std::string>()[1], std::string(type_name)});
}

}  // namespace tensord
