#include "tensord/lib/kernels/table/table_access.h"

#include "tensord/lib/kernels/state/reference_handle.h"

namespace tensord {

absl::StatusOr<std::shared_ptr<LookupTable>> FindTable(const Context& context) {
  return FindByHandleOrReference<LookupTable>(context, context.input(0));
}

absl::StatusOr<std::shared_ptr<StaticTable>> FindStaticTable(const Context& context) {
  ASSIGN_OR_RETURN(const std::shared_ptr<LookupTable> table, FindTable(context));
  if (auto fixed = std::dynamic_pointer_cast<StaticTable>(table)) return fixed;
  return InvalidArgument("A mutable table is not initializable");
}

}  // namespace tensord
