// Parses messages from files, with errors that say where the fault is. The input is under 2 GiB.
#ifndef TENSORD_LIB_GRAPH_MODEL_PROTO_PARSING_H_
#define TENSORD_LIB_GRAPH_MODEL_PROTO_PARSING_H_

#include <optional>
#include <string_view>

#include "google/protobuf/message.h"
#include "tensord/platform/status.h"

namespace tensord {

// An error starts "line 3, column 7: ". Skips the fields whose names are reserved.
absl::Status ParseTextProto(std::string_view text, google::protobuf::Message& message);

// An error starts "byte 12: ". Keeps unknown fields, but refuses a known one of the wrong kind.
absl::Status ParseBinaryProto(std::string_view bytes, google::protobuf::Message& message);

// The content of the first string or message with this number, or as much of it as is there.
std::optional<std::string_view> PeekField(std::string_view bytes, int number);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_MODEL_PROTO_PARSING_H_
