#ifndef TENSORD_LIB_FRAMEWORK_CANONICAL_BYTES_H_
#define TENSORD_LIB_FRAMEWORK_CANONICAL_BYTES_H_

#include <string>

#include "google/protobuf/message_lite.h"

namespace tensord {

// The message serialized with its maps sorted, so that equal messages give equal bytes.
std::string CanonicalBytes(const google::protobuf::MessageLite& message);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_CANONICAL_BYTES_H_
