#ifndef TENSORD_RUNTIME_TESTING_TLS_TESTING_H_
#define TENSORD_RUNTIME_TESTING_TLS_TESTING_H_

#include <string>

#include "tensord/runtime/net/tls_context.h"

namespace tensord {

// Writes one file under the test's temporary folder: a certificate for localhost that is its own
// authority, and its key. Writing a name again replaces it.
TlsFiles WriteSelfSignedIdentity(const std::string& name);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_TLS_TESTING_H_
