#ifndef TENSORD_LIB_KERNELS_STATE_IDLE_ROWS_H_
#define TENSORD_LIB_KERNELS_STATE_IDLE_ROWS_H_

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/lib/kernels/state/table_formula.h"

namespace tensord {

// Whether `formula` is sure to leave each row without a gradient as it is, bit for bit, given the
// scalars among the context's inputs and the floors of `tables`. That holds for Adagrad, unless its
// divisor is zero somewhere or a factor is not finite, and never for Adam. May be busy: see
// variable.h.
absl::StatusOr<bool> LeavesIdleRows(const Context& context, const TableFormula& formula,
                                    absl::Span<Variable* const> tables);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_IDLE_ROWS_H_
