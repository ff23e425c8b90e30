#ifndef TENSORD_LIB_IO_TENSOR_SLICE_WRITER_H_
#define TENSORD_LIB_IO_TENSOR_SLICE_WRITER_H_

#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/io/tensor_slice.h"

namespace tensord {

struct SliceToSave {
  std::string name;
  TensorSlice slice;
  Tensor values;
};

// Writes one file of a V1 checkpoint. It takes the place of any other at `path` only when it is
// complete and synced. Takes memory for three times the largest slice. Blocks.
absl::Status WriteTensorSlices(std::string_view path, std::vector<SliceToSave> slices,
                               const Cancellation& cancellation);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_TENSOR_SLICE_WRITER_H_
