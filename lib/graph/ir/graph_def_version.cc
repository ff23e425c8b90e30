#include "tensord/lib/graph/ir/graph_def_version.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

absl::Status CheckGraphDefVersions(const tensorflow::VersionDef& versions) {
  if (versions.producer() < 0) {
    return InvalidArgument("GraphDef producer version ", versions.producer(),
                           " below min producer 0. Please regenerate your graph.");
  }
  if (versions.min_consumer() > kGraphDefVersion) {
    return InvalidArgument("GraphDef min consumer version ", versions.min_consumer(),
                           " above current version ", kGraphDefVersion,
                           ". The graph needs a newer TensorFlow than tensord stands in for.");
  }
  if (absl::c_linear_search(versions.bad_consumers(), kGraphDefVersion)) {
    return InvalidArgument("GraphDef disallows consumer version ", kGraphDefVersion,
                           ", which is tensord's: it is among the graph's bad_consumers.");
  }
  return absl::OkStatus();
}

void MergeGraphDefVersions(const tensorflow::VersionDef& more, tensorflow::VersionDef& versions) {
  if (versions.producer() == 0) versions.set_producer(more.producer());
  versions.set_min_consumer(std::max(versions.min_consumer(), more.min_consumer()));
  auto& bad = *versions.mutable_bad_consumers();
  bad.MergeFrom(more.bad_consumers());
  std::sort(bad.begin(), bad.end());
  bad.erase(std::unique(bad.begin(), bad.end()), bad.end());
}

}  // namespace tensord
