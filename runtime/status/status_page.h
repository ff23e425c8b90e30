#ifndef TENSORD_RUNTIME_STATUS_STATUS_PAGE_H_
#define TENSORD_RUNTIME_STATUS_STATUS_PAGE_H_

#include <string>
#include <vector>

#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/status/table_summary.h"

namespace tensord {

// An HTML page that opens with what is holding the task up. It loads nothing and has no script.
// Long lists and names are cut short, so its size has a bound whatever the snapshot holds.
std::string RenderStatusPage(const TaskSnapshot& task,
                             const std::vector<TableSummary>& tables = {});

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_STATUS_PAGE_H_
