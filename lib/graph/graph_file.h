// Loads a graph from a file. Stable.
#ifndef TENSORD_LIB_GRAPH_GRAPH_FILE_H_
#define TENSORD_LIB_GRAPH_GRAPH_FILE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// `path` is a GraphDef, a MetaGraphDef, a SavedModel or a SavedModel's directory, on any file
// system (file_system.h). The content, not the name, tells which, and whether it is binary or text.
// Of a SavedModel with several meta graphs this gives the one whose only tag is "serve", or else
// fails. It reads no values of variables. Text loses the fields that graph.proto only reserves,
// such as debug information.
//
// Any other content gives INVALID_ARGUMENT, with the cause and its line and column or byte offset.
absl::StatusOr<tensorflow::GraphDef> ReadGraphFile(std::string_view path);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_GRAPH_FILE_H_
