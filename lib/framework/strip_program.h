#ifndef TENSORD_LIB_FRAMEWORK_STRIP_PROGRAM_H_
#define TENSORD_LIB_FRAMEWORK_STRIP_PROGRAM_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/framework/row_offsets.h"
#include "tensord/lib/framework/strip_kernel.h"
#include "tensord/platform/memory.h"

namespace tensord {

// A sequence of elementwise kernels, run one after another on each strip of 512 bytes. A strip is
// so short that the processor overlaps the arithmetic with the loads of all the operands. Running
// it allocates nothing, and is thread-safe.
class StripProgram {
 public:
  // A tensor, a table, or the result of a step.
  using Value = int;

  // Where a table is read and written. The two may be the same.
  struct Table {
    const char* before;
    char* after;
  };

  // Rows of `width` elements, whose targets are in order.
  struct SortedRows {
    const char* elements = nullptr;
    absl::Span<const RowOffsets> list;
    int64_t width = 0;
  };

  static constexpr int kMaxSteps = 64;
  static constexpr int kMaxValues = 4 * kMaxSteps;

  explicit StripProgram(DataType dtype) : element_size_(DataTypeSize(dtype)) {}

  // What these are given must outlive the program. `tensor` is a scalar or has the result's size.
  Value AddOperand(const Tensor& tensor);
  Value AddStep(const StripKernel& kernel, Value x, Value y);
  // `x`, with each of `rows` combined into its target in turn.
  Value AddScatter(const StripKernel& kernel, Value x, const SortedRows& rows);
  // The old value of the table with that position in `Update`.
  Value AddTable(int position);
  // Makes the result of a step the new value of that table.
  void Store(Value value, int position);

  // These cover the elements in [begin, end). In the first two, the last step gives the result,
  // and `result` may be an operand's elements.
  void Write(int64_t begin, int64_t end, char* result) const;
  void Read(int64_t begin, int64_t end, PiecewiseValue::PieceReader read) const;
  // Element `begin` lies at `first` in the tables.
  void Update(int64_t begin, int64_t end, absl::Span<const Table> tables, int64_t first) const;

 private:
  static constexpr int64_t kStripBytes = 512;

  struct alignas(kBlockAlignment) Strip {
    std::array<char, kStripBytes> bytes;
  };

  struct Step {
    const StripKernel* kernel;
    Value x;
    Value y;
    Value out;
    SortedRows rows = {};  // Without a width unless it is a scatter.
    bool may_forward = false;
  };

  struct Scalar {
    Strip copies;
    Value value;
  };
  struct WholeOperand {
    const char* elements;
    Value value;
  };
  struct TableValue {
    int position;
    Value value;
  };

  // Where each value's elements are, for the current strip.
  using Places = std::array<const char*, kMaxValues>;

  template <typename Finish>
  void Run(int64_t begin, int64_t end, absl::Span<const Table> tables, int64_t first, char* result,
           Finish finish) const;
  // `next` is the first of the step's rows that does not end before the strip.
  const char* Scatter(const Step& step, const char* x, int64_t begin, int64_t size, char* out,
                      const RowOffsets*& next) const;

  const int64_t element_size_;
  int num_values_ = 0;
  std::vector<Scalar> scalars_;
  std::vector<WholeOperand> operands_;
  std::vector<TableValue> loads_;
  std::vector<Step> steps_;
  std::vector<TableValue> stores_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_STRIP_PROGRAM_H_
