#ifndef TENSORD_LIB_GRAPH_IR_GRAPH_DEF_VERSION_H_
#define TENSORD_LIB_GRAPH_IR_GRAPH_DEF_VERSION_H_

#include "tensord/platform/status.h"

namespace tensorflow {
class VersionDef;
}  // namespace tensorflow

namespace tensord {

// TensorFlow 2.19's, which tensord has both as a producer and as a consumer. For a low `producer`,
// stock tasks turn on old behaviours.
inline constexpr int kGraphDefVersion = 2129;

// INVALID_ARGUMENT if a graph with these versions must not be run by this consumer.
absl::Status CheckGraphDefVersions(const tensorflow::VersionDef& versions);

// Makes the versions of a graph exclude the consumers that those of an addition to it do. The first
// producer stays.
void MergeGraphDefVersions(const tensorflow::VersionDef& more, tensorflow::VersionDef& versions);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_GRAPH_DEF_VERSION_H_
