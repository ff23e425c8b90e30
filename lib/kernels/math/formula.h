#ifndef TENSORD_LIB_KERNELS_MATH_FORMULA_H_
#define TENSORD_LIB_KERNELS_MATH_FORMULA_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "tensord/lib/framework/types.h"
#include "tensord/lib/kernels/math/row.h"

namespace tensord {

// An elementwise op, with a plain loop for each compute type (compute_type.h) that it needs.
struct Formula {
  // What the operands' shapes must be.
  enum class Form : uint8_t { kUnary, kBroadcast, kSameShape, kSameSize, kBounds };
  // What the second operand must be, if it is of integers.
  enum class Domain : uint8_t { kAny, kNonZero, kNonNegative };

  struct Loops {
    DataType dtype = DataType::kInvalid;
    RowFunction row = nullptr;
    FoldFunction fold = nullptr;
  };

  // Builders, for the tables.
  constexpr Formula Slow() const {
    Formula formula = *this;
    formula.is_slow = true;
    return formula;
  }
  constexpr Formula Needing(Domain second_operand) const {
    Formula formula = *this;
    formula.domain = second_operand;
    return formula;
  }

  std::string_view op;
  Form form;
  TypeSet types;
  bool is_predicate = false;  // Whether the result is bool, whatever the operands are.
  bool is_slow = false;       // Whether it takes a library call or a division.
  Domain domain = Domain::kAny;
  std::array<Loops, 8> loops = {};
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FORMULA_H_
