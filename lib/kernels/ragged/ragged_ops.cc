#include "tensord/lib/kernels/ragged/ragged_ops.h"

#include "tensord/lib/kernels/ragged/conversion_ops.h"
#include "tensord/lib/kernels/ragged/gather_ops.h"
#include "tensord/lib/kernels/ragged/range_ops.h"
#include "tensord/lib/kernels/ragged/variant_ops.h"

namespace tensord {

void RegisterRaggedOps(OpRegistry& ops) {
  RegisterRaggedConversionOps(ops);
  RegisterRaggedGatherOps(ops);
  RegisterRaggedRangeOps(ops);
  RegisterRaggedVariantOps(ops);
}

}  // namespace tensord
