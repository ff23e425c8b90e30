#include "tensord/lib/kernels/lists/lists_ops.h"

#include "tensord/lib/kernels/lists/list_conversion_ops.h"
#include "tensord/lib/kernels/lists/list_ops.h"
#include "tensord/lib/kernels/lists/stack_ops.h"
#include "tensord/lib/kernels/lists/tensor_array_ops.h"

namespace tensord {

void RegisterListsOps(OpRegistry& ops) {
  RegisterListConversionOps(ops);
  RegisterListOps(ops);
  RegisterStackOps(ops);
  RegisterTensorArrayOps(ops);
}

}  // namespace tensord
