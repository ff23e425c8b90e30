// Stable: later releases keep this interface working.
#ifndef TENSORD_RUNTIME_RPC_TLS_OPTIONS_H_
#define TENSORD_RUNTIME_RPC_TLS_OPTIONS_H_

#include <string>

namespace tensord {

// One end of mutual TLS, as docs/security.md describes it. The paths are of local PEM files, which
// are read again every second.
struct TlsOptions {
  // This end's certificate, then any intermediate ones. A task's must name the host of its address.
  std::string cert;
  // That certificate's private key, unencrypted.
  std::string key;
  // The authorities to trust. A task admits whoever has a certificate from one of them.
  std::string ca;
  // For a task: whether to refuse plain text even from a client on its own host.
  bool only = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TLS_OPTIONS_H_
