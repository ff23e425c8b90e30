#include "tensord/lib/kernels/function/function_ops.h"

#include "tensord/lib/kernels/function/call_ops.h"
#include "tensord/lib/kernels/function/functional_ops.h"

namespace tensord {

void RegisterFunctionOps(OpRegistry& ops) {
  RegisterCallOps(ops);
  RegisterFunctionalOps(ops);
}

}  // namespace tensord
