#ifndef TENSORD_LIB_KERNELS_STRINGS_CASE_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_CASE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Upper and lower case, for ASCII or for all of Unicode.
void RegisterCaseOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_CASE_OPS_H_
