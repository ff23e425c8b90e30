#ifndef TENSORD_LIB_KERNELS_STRINGS_REGEX_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_REGEX_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Matching and replacing with RE2.
void RegisterRegexOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_REGEX_OPS_H_
