// The inner loops of arithmetic, with their types erased. The code that walks shapes and shares out
// work calls them through pointers, and so is compiled once for all ops and types.
#ifndef TENSORD_LIB_KERNELS_MATH_ROW_H_
#define TENSORD_LIB_KERNELS_MATH_ROW_H_

#include <array>
#include <cstdint>

namespace tensord {

inline constexpr int kMaxOperands = 3;

// Consecutive elements of each operand, and of the result, which may be one of the operands.
struct Row {
  std::array<const void*, kMaxOperands> in;
  void* out;
  int64_t size;
  float parameter = 0;  // For the few formulas that have one, such as LeakyRelu's slope.
};

// Sets out[i] from the i-th element of each operand.
using RowFunction = void (*)(const Row& row);

// Reduces each of `rows` consecutive runs of `length` > 0 elements to one element of `out`.
using FoldFunction = void (*)(const void* in, int64_t rows, int64_t length, void* out);

// An elementwise op on one type.
struct Mapping {
  RowFunction row = nullptr;
  FoldFunction fold = nullptr;  // Only for an op that reductions are made of.
  double nanos_per_element = 0;
  float parameter = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ROW_H_
