#ifndef TENSORD_RUNTIME_RPC_GRPC_SERVICE_CHANNEL_H_
#define TENSORD_RUNTIME_RPC_GRPC_SERVICE_CHANNEL_H_

#include "absl/time/time.h"

namespace tensord {

// Lets the kernels of this process call the tf.data service.
void EnableDataService(absl::Duration peer_timeout);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_SERVICE_CHANNEL_H_
