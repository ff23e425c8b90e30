#ifndef TENSORD_RUNTIME_STATUS_METRICS_H_
#define TENSORD_RUNTIME_STATUS_METRICS_H_

#include <string>
#include <vector>

#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/status/table_summary.h"

namespace tensord {

// Prometheus's text format. Labels name only what the task's flags fix, never a client's sessions,
// nodes or variables, so no program can add series.
std::string RenderMetrics(const TaskSnapshot& task, const std::vector<TableSummary>& tables = {});

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_METRICS_H_
