// How kernels reach the table that is their first input, by a handle or by a reference to its name.
#ifndef TENSORD_LIB_KERNELS_TABLE_TABLE_ACCESS_H_
#define TENSORD_LIB_KERNELS_TABLE_TABLE_ACCESS_H_

#include <memory>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/table/hash_tables.h"
#include "tensord/lib/kernels/table/lookup_table.h"
#include "tensord/platform/status.h"

namespace tensord {

absl::StatusOr<std::shared_ptr<LookupTable>> FindTable(const Context& context);
absl::StatusOr<std::shared_ptr<StaticTable>> FindStaticTable(const Context& context);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_TABLE_ACCESS_H_
