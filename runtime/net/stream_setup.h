#ifndef TENSORD_RUNTIME_NET_STREAM_SETUP_H_
#define TENSORD_RUNTIME_NET_STREAM_SETUP_H_

#include <memory>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/runtime/net/network.h"

namespace tensord {

using StreamDone = DoneWith<std::unique_ptr<Stream>>;

// For what a new stream must get through before a Connection takes it, such as a handshake. Calls
// `step` whenever the socket is ready, until it gives true or fails. Past `timeout` the error is
// DEADLINE_EXCEEDED. `network` must last until `done` is called.
void SetUpStream(Network& network, std::unique_ptr<Stream> stream,
                 absl::AnyInvocable<absl::StatusOr<bool>(Stream&)> step, absl::Duration timeout,
                 const Cancellation& cancellation, StreamDone done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_STREAM_SETUP_H_
