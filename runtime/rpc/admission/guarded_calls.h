#ifndef TENSORD_RUNTIME_RPC_ADMISSION_GUARDED_CALLS_H_
#define TENSORD_RUNTIME_RPC_ADMISSION_GUARDED_CALLS_H_

#include "tensord/runtime/rpc/admission/admission.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// A handler for one connection. It passes health checks on to `serve`, and other calls once
// `admission` has admitted the caller. Until then each call asks anew, since a client keeps its
// connection after a refusal. `admission` and `serve` must outlive the calls.
Http2ServerCall::Handler GuardedCalls(Admission& admission, const Caller& caller,
                                      Http2ServerCall::Handler serve);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_ADMISSION_GUARDED_CALLS_H_
