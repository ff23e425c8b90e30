#ifndef TENSORD_LIB_GRAPH_MODEL_MODEL_FILE_H_
#define TENSORD_LIB_GRAPH_MODEL_MODEL_FILE_H_

#include <string>
#include <string_view>

#include "tensord/platform/status.h"
#include "tensord/protobuf/saved_model.pb.h"

namespace tensord {

// Reads what ReadGraphFile does, but keeps every meta graph. There is at least one: a lone GraphDef
// or MetaGraphDef is wrapped.
absl::StatusOr<tensorflow::SavedModel> ReadModelFile(std::string_view path);

// "[serve, gpu]", for messages.
std::string TagsOf(const tensorflow::MetaGraphDef& meta_graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_MODEL_MODEL_FILE_H_
