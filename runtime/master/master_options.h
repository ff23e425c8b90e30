#ifndef TENSORD_RUNTIME_MASTER_MASTER_OPTIONS_H_
#define TENSORD_RUNTIME_MASTER_MASTER_OPTIONS_H_

#include <cstddef>

#include "absl/time/time.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/master/stats_publisher.h"

namespace tensord {

struct MasterOptions {
  // A session's own config is merged over this one.
  tensorflow::ConfigProto default_config;
  // Closes a session whose last call began longer ago than this. Zero means never.
  absl::Duration session_gc = absl::ZeroDuration();
  // For each session; the least recently used graph makes room.
  size_t max_cached_graphs = 512;
  StatsPublisherFactory new_stats_publisher;
  FaultOptions faults;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_MASTER_OPTIONS_H_
