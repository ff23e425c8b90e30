#ifndef TENSORD_RUNTIME_CORE_COORDINATION_SERVICE_H_
#define TENSORD_RUNTIME_CORE_COORDINATION_SERVICE_H_

#include "tensord/platform/status.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

// UNIMPLEMENTED if `server` is to take part in TensorFlow's coordination service. A job that went
// on without would seem well until it lost a worker.
absl::Status RefuseCoordinationService(const tensorflow::ServerDef& server);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_COORDINATION_SERVICE_H_
