#include "tensord/lib/kernels/table/table_ops.h"

#include "tensord/lib/kernels/table/creation_ops.h"
#include "tensord/lib/kernels/table/initializer_ops.h"
#include "tensord/lib/kernels/table/lookup_ops.h"
#include "tensord/lib/kernels/table/table_codecs.h"

namespace tensord {

void RegisterTableOps(OpRegistry& ops) {
  RegisterTableCreationOps(ops);
  RegisterTableInitializerOps(ops);
  RegisterLookupOps(ops);
  RegisterTableCodecs();
}

}  // namespace tensord
