#ifndef TENSORD_RUNTIME_RPC_INTROSPECTION_H_
#define TENSORD_RUNTIME_RPC_INTROSPECTION_H_

namespace tensord {

// Gives gRPC's health and reflection services to every server that this process starts from now
// on. As that goes beyond tensord's own servers, only a main() should link or call it.
void EnableHealthAndReflection();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_INTROSPECTION_H_
