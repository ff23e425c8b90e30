#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_

#include "tensord/runtime/link/link_hub.h"
#include "tensord/runtime/net/listener.h"
#include "tensord/runtime/rpc/admission/admission.h"
#include "tensord/runtime/rpc/http2/server.h"

namespace tensord {

// Decides which of a task's connections are served, and by what. docs/security.md has the rules.
struct ConnectionRouter {
  // What callers without a certificate may do, once `admission` has admitted them.
  enum class PlainText {
    kEverything,
    kLocalClients,  // Those on this host may call MasterService, health and reflection.
    kNothing,
  };

  // Closes a connection that is not to be served, and logs why.
  void operator()(Listener::Accepted accepted) const;

  PlainText plain_text;
  Admission& admission;
  LinkHub& links;
  Http2Server& server;
  Http2ServerCall::Handler handler;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_
