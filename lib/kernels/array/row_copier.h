#ifndef TENSORD_LIB_KERNELS_ARRAY_ROW_COPIER_H_
#define TENSORD_LIB_KERNELS_ARRAY_ROW_COPIER_H_

#include <cstdint>
#include <cstring>

#include "tensord/lib/framework/tensor.h"

namespace tensord {

// Copies rows of one type and length. The shortest are moved inline, where a call of memcpy would
// cost more than the copy.
class RowCopier {
 public:
  RowCopier(DataType dtype, int64_t row_elements)
      : dtype_(dtype), elements_(row_elements), bytes_(row_elements * DataTypeSize(dtype)) {}

  int64_t bytes() const { return bytes_; }
  // The cost of one row, for ThreadPool::ParallelFor.
  double nanos() const { return 2 + 0.05 * static_cast<double>(bytes_); }

  // Counts in rows from the start of each array.
  void operator()(const char* from, int64_t from_row, char* to, int64_t to_row) const {
    (*this)(from + from_row * bytes_, to + to_row * bytes_);
  }

  void operator()(const char* from, char* to) const {
    if (bytes_ == 4) {
      std::memcpy(to, from, 4);
    } else if (bytes_ == 8) {
      std::memcpy(to, from, 8);
    } else if (!IsPlain(dtype_)) {
      CopyElements(dtype_, from, to, elements_);
    } else if (bytes_ == 32) {  // These three are the usual widths of an embedding.
      std::memcpy(to, from, 32);
    } else if (bytes_ == 64) {
      std::memcpy(to, from, 64);
    } else if (bytes_ == 128) {
      std::memcpy(to, from, 128);
    } else {
      std::memcpy(to, from, bytes_);
    }
  }

 private:
  DataType dtype_;
  int64_t elements_;
  int64_t bytes_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_ROW_COPIER_H_
