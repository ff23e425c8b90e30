#ifndef TENSORD_RUNTIME_STATUS_METRICS_H_
#define TENSORD_RUNTIME_STATUS_METRICS_H_

#include <string>

#include "tensord/runtime/core/snapshot.h"

namespace tensord {

// Prometheus's text format. Labels name only what the task's flags fix, never a client's sessions,
// nodes or variables, so no program can add series.
std::string RenderMetrics(const TaskSnapshot& task);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_METRICS_H_
