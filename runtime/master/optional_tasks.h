// Tasks of a cluster that a session has, and waits for, only if it asks for them.
#ifndef TENSORD_RUNTIME_MASTER_OPTIONAL_TASKS_H_
#define TENSORD_RUNTIME_MASTER_OPTIONAL_TASKS_H_

#include <memory>
#include <string_view>

#include "tensord/protobuf/config.pb.h"
#include "tensord/protobuf/graph.pb.h"
#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// Takes out of `cluster` the tasks of `job`, or all the others if `local_task` is one of them.
TaskAddresses SplitOffOtherSide(std::string_view job, std::string_view local_task,
                                TaskAddresses& cluster);

// `workers`, with those of its optional tasks whose job a device filter or a node's device names.
std::shared_ptr<WorkerCache> WithNamedTasks(std::shared_ptr<WorkerCache> workers,
                                            const tensorflow::ConfigProto& config,
                                            const tensorflow::GraphDef& graph);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_OPTIONAL_TASKS_H_
