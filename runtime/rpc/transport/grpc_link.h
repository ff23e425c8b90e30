// Links over gRPC streams.
#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_LINK_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_LINK_H_

#include "tensord/runtime/link/link.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Accepts the links that other tasks open.
void AddLinkService(LinkHub& hub, GrpcService& service);

// The hub lists the link at once, and until it breaks or the channel's calls are shut down.
void OpenLink(LinkHub& hub, const GrpcChannel& channel, LinkEnd peer);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_LINK_H_
