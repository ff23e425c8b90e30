#include "tensord/lib/kernels/data/iterator_handles.h"

#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {

IteratorName::IteratorName(const Attrs& attrs, std::string_view type_name) : type_name_(type_name) {
  if (!attrs.Has("shared_name")) return;
  ResourceHandle::Address address =
      AddressOfNode(attrs, type_name, PrivateResourceName(attrs.node_name()));
  handle_ = Tensor::Scalar(attrs.String("shared_name").empty()
                               ? ResourceHandle(std::move(address), attrs.device().resources)
                               : ResourceHandle(std::move(address)));
}

Tensor IteratorName::Handle(const Context& context) const {
  if (handle_.has_value()) return handle_;
  const Device& device = context.device();
  return Tensor::Scalar(ResourceHandle({device.name,
                                        "AnonymousIterator",
                                        PrivateResourceName("Iterator"),
                                        std::string(type_name_),
                                        {}},
                                       device.resources));
}

absl::StatusOr<Tensor> ToStringHandle(const Tensor& handle) {
  RETURN_IF_ERROR(CheckScalar(handle, "resource_handle"));
  tensorflow::TensorProto proto;
  RETURN_IF_ERROR(EncodeTensor(handle, proto, TensorForm::kFields));
  return Tensor::Scalar(proto.resource_handle_val(0).SerializeAsString());
}

absl::StatusOr<Tensor> FromStringHandle(const Tensor& text) {
  RETURN_IF_ERROR(CheckScalar(text, "string_handle"));
  tensorflow::TensorProto proto;
  proto.set_dtype(tensorflow::DT_RESOURCE);
  if (!proto.add_resource_handle_val()->ParseFromString(text.scalar<std::string>())) {
    return InvalidArgument("Could not parse string_handle as a valid ResourceHandle");
  }
  return DecodeTensor(proto);
}

absl::Status DeleteIteratorOp::operator()(Context& context, const Tensor& handle) const {
  ASSIGN_OR_RETURN(const ResourceHandle* local, LocalHandle(context, handle));
  context.device().resources->Delete(*local).IgnoreError();  // To delete it twice is no error.
  return absl::OkStatus();
}

}  // namespace tensord
