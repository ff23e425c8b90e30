// The values of one slice in a V1 checkpoint: a list in the field of their type, with no shape.
#ifndef TENSORD_LIB_IO_SAVED_SLICE_H_
#define TENSORD_LIB_IO_SAVED_SLICE_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/saved_tensor_slice.pb.h"

namespace tensord {

// That of the V1 format, which has had no other.
inline constexpr int kSavedSliceVersion = 1;

// Both give UNIMPLEMENTED for a type that the format lacks.
absl::Status EncodeSliceValues(const Tensor& values, tensorflow::TensorProto& data);
// DATA_LOSS unless there are as many as `shape` has elements.
absl::StatusOr<Tensor> DecodeSliceValues(tensorflow::TensorProto data, DataType dtype,
                                         const Shape& shape);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_SAVED_SLICE_H_
