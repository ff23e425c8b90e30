// Which tasks a cluster has, and where.
#ifndef TENSORD_RUNTIME_CORE_CLUSTER_SPEC_H_
#define TENSORD_RUNTIME_CORE_CLUSTER_SPEC_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tensord/platform/status.h"
#include "tensord/protobuf/cluster.pb.h"

namespace tensord {

// "/job:ps/replica:0/task:1"
std::string TaskName(std::string_view job, int index, int replica = 0);

// Reads "ps|host:1;host:2,worker|host:3". Spaces around any part are ignored. A task's index is its
// position in the list, unless it is given, as in "worker|5@host:3". A task with replicas has an
// address for each, as in "ps|host:1+other:1".
absl::StatusOr<tensorflow::ClusterDef> ParseClusterSpec(std::string_view spec);

// Each task's "host:port", by the task's name. A ClusterDef separates replicas by commas.
using TaskAddresses = std::map<std::string, std::string, std::less<>>;
absl::StatusOr<TaskAddresses> AddressesOf(const tensorflow::ClusterDef& cluster);

// The port of "host:port" or "[v6 address]:port".
absl::StatusOr<int> PortOf(std::string_view address);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_CLUSTER_SPEC_H_
