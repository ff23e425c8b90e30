// Which addresses and connections stay within this host.
#ifndef TENSORD_RUNTIME_RPC_ADMISSION_LOOPBACK_H_
#define TENSORD_RUNTIME_RPC_ADMISSION_LOOPBACK_H_

#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/socket.h"

namespace tensord {

// The address to bind if `host` spells a loopback one, such as "localhost", "127.1" or "[::1]". No
// name is looked up: many machines map their own to 127.0.1.1, and yet peers reach them by it.
std::optional<std::string> LoopbackInterface(std::string_view host);

// Whether an accepted connection joins two loopback addresses, or an address to itself, as that of
// a client does which dials its own host by name. One from a loopback address to another kind does
// not count: that is how a service mesh's sidecar forwards other hosts' traffic.
bool IsFromThisHost(const Socket& connection);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_ADMISSION_LOOPBACK_H_
