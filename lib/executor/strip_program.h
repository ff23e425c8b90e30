#ifndef TENSORD_LIB_EXECUTOR_STRIP_PROGRAM_H_
#define TENSORD_LIB_EXECUTOR_STRIP_PROGRAM_H_

#include <cstdint>
#include <vector>

#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/framework/strip_kernel.h"

namespace tensord {

// A sequence of elementwise kernels, run one after another on each strip of 512 bytes. A strip is
// so short that the processor overlaps the arithmetic with the loads of all the operands. The last
// step gives the result.
class StripProgram {
 public:
  // A tensor, or the result of a step.
  using Value = int;

  explicit StripProgram(DataType dtype) : element_size_(DataTypeSize(dtype)) {}

  // `tensor` is a scalar or has the result's size. It must outlive this.
  Value AddOperand(const Tensor& tensor);
  Value AddStep(const StripKernel& kernel, Value x, Value y);

  // These cover the elements in [begin, end). `result` may be an operand's elements.
  void Write(int64_t begin, int64_t end, char* result) const;
  void Read(int64_t begin, int64_t end, PiecewiseValue::PieceReader read) const;

 private:
  struct Step {
    const StripKernel* kernel;
    Value x;
    Value y;
    Value out;
  };

  template <typename Finish>
  void Run(int64_t begin, int64_t end, char* result, Finish finish) const;

  const int64_t element_size_;
  std::vector<const Tensor*> values_;  // Null for the result of a step.
  std::vector<Step> steps_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_STRIP_PROGRAM_H_
