#include "tensord/lib/kernels/state/reference_handle.h"

#include <string>
#include <utility>

#include "tensord/lib/framework/variable.h"

namespace tensord {

Tensor AsReference(const ResourceHandle::Address& address) {
  auto names = std::make_shared<Variable>(address.name, DataType::kString);
  names->value() = Tensor::Vector<std::string>({address.container, address.name});
  return Tensor::Scalar(std::move(names));
}

absl::StatusOr<ResourceHandle> FromReference(const Context& context, const Tensor& reference,
                                             std::string_view type_name) {
  ASSIGN_OR_RETURN(const Tensor names, reference.scalar<VariableRef>()->Read());
  if (names.num_elements() != 2) {
    return InvalidArgument("A handle must have 2 elements, but has shape ", names.shape());
  }
  return ResourceHandle({context.device().name, names.data<std::string>()[0],
                         names.data<std::string>()[1], std::string(type_name)});
}

}  // namespace tensord
