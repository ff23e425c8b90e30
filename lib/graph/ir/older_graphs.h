// What sets the graphs of older TensorFlows apart.
#ifndef TENSORD_LIB_GRAPH_IR_OLDER_GRAPHS_H_
#define TENSORD_LIB_GRAPH_IR_OLDER_GRAPHS_H_

#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// On a _Send or _Recv whose other end takes a frame's id from the names of the loops around it.
inline constexpr char kNamedFramesAttr[] = "_tensord_named_frames";

// Whether the graph is as old as TensorFlow 2.2, and so may be meant for tasks that are.
bool MayBeOfOlderCluster(const tensorflow::VersionDef& versions);

// Adds the attrs that the node's op has gained, without a default, since an older TensorFlow. The
// node still has its inputs.
void AddNewerAttrs(tensorflow::NodeDef& node);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_OLDER_GRAPHS_H_
