#include "tensord/lib/graph/graph_file.h"

#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "tensord/lib/graph/model/model_file.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/saved_model.pb.h"

namespace tensord {

absl::StatusOr<tensorflow::GraphDef> ReadGraphFile(std::string_view path) {
  ASSIGN_OR_RETURN(tensorflow::SavedModel model, ReadModelFile(path));
  for (tensorflow::MetaGraphDef& meta_graph : *model.mutable_meta_graphs()) {
    const auto& tags = meta_graph.meta_info_def().tags();
    if (model.meta_graphs_size() == 1 || (tags.size() == 1 && tags[0] == "serve")) {
      return std::move(*meta_graph.mutable_graph_def());
    }
  }
  const auto append_tags = [](std::string* out, const auto& each) { *out += TagsOf(each); };
  return InvalidArgument(path, ": want one meta graph, or one tagged [serve], got ",
                         absl::StrJoin(model.meta_graphs(), " and ", append_tags));
}

}  // namespace tensord
