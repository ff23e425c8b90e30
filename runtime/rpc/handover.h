#ifndef TENSORD_RUNTIME_RPC_HANDOVER_H_
#define TENSORD_RUNTIME_RPC_HANDOVER_H_

#include <functional>

#include "absl/time/time.h"
#include "tensord/runtime/link/link_hub.h"
#include "tensord/runtime/restart/state_keeper.h"
#include "tensord/runtime/rpc/http2/server.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

struct LeavingTask {
  TaskParts parts;
  StateKeeper& keeper;
  LinkHub& links;
  GrpcService& service;
  Http2Server& http2;
  // Takes no more connections. It is called once the state is written.
  std::function<void()> leave_port;
};

// Leaves a task's state and its waiting steps to its successor, so that each call is served exactly
// once, by the one or by the other:
//
//  1. New work is held. Masters with a link keep it back, and other calls get no answer.
//  2. The running steps go on until they have ended or only wait, for `drain_time` at most.
//  3. The links freeze, so that no tensor is on its way, and all calls are held. A step that cannot
//     be suspended by then fails.
//  4. The state is written. Only then are the callers told to repeat what has no answer.
//
// It returns whether every step has ended or been left. The task must be stopped next. Blocks.
absl::StatusOr<bool> HandOverTask(const LeavingTask& task, absl::Duration drain_time);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HANDOVER_H_
