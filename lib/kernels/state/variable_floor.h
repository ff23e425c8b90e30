#ifndef TENSORD_LIB_KERNELS_STATE_VARIABLE_FLOOR_H_
#define TENSORD_LIB_KERNELS_STATE_VARIABLE_FLOOR_H_

#include <optional>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// The variable's ElementFloor, which takes a pass over it if it is not known. Empty if there is
// none, or if it is unknown while there are changed rows. May be busy: see variable.h.
absl::StatusOr<std::optional<double>> FloorOf(const Context& context, Variable& variable);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_VARIABLE_FLOOR_H_
