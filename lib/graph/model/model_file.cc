#include "tensord/lib/graph/model/model_file.h"

#include <algorithm>
#include <climits>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/model/model_format.h"
#include "tensord/lib/graph/model/proto_parsing.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

absl::StatusOr<std::string> ReadBytes(std::string_view path, uint64_t size) {
  if (size > INT_MAX) {
    return InvalidArgument(path, ": it has ", size, " bytes, and a graph has less than 2 GiB");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
  std::string bytes(size + 1, '\0');
  ASSIGN_OR_RETURN(const size_t count, file->Read(0, absl::MakeSpan(bytes)));
  if (count > size) return InvalidArgument(path, ": it is growing, or is not a regular file");
  bytes.resize(count);
  return bytes;
}

google::protobuf::Message& PartFor(ModelFormat::Kind kind, tensorflow::SavedModel& model) {
  if (kind == ModelFormat::Kind::kSavedModel) return model;
  tensorflow::MetaGraphDef& meta_graph = *model.add_meta_graphs();
  if (kind == ModelFormat::Kind::kMetaGraph) return meta_graph;
  return *meta_graph.mutable_graph_def();
}

// Many a file parses without being a graph. Even an empty graph has its versions.
bool HasGraph(const tensorflow::MetaGraphDef& meta_graph) {
  const tensorflow::GraphDef& graph = meta_graph.graph_def();
  return !graph.node().empty() || !graph.library().function().empty() || graph.has_versions();
}

absl::Status Parse(std::string_view bytes, tensorflow::SavedModel& model) {
  absl::ConsumePrefix(&bytes, kByteOrderMark);
  ASSIGN_OR_RETURN(const ModelFormat format, ModelFormat::Of(bytes));
  google::protobuf::Message& part = PartFor(format.kind, model);
  RETURN_IF_ERROR(format.is_text ? ParseTextProto(bytes, part) : ParseBinaryProto(bytes, part));
  const auto& all = model.meta_graphs();
  if (!all.empty() && std::all_of(all.begin(), all.end(), HasGraph)) return absl::OkStatus();
  return InvalidArgument("it ends at byte ", bytes.size(), " without a graph");
}

absl::StatusOr<tensorflow::SavedModel> ReadFile(std::string_view path, uint64_t size) {
  // A checkpoint's shard is raw values, so only its name gives it away.
  if (absl::StrContains(path.substr(path.rfind('/') + 1), ".data-0000")) {
    return InvalidArgument(path, ": ", kIsCheckpoint);
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path, size));
  tensorflow::SavedModel model;
  RETURN_IF_ERROR(WithPrefix(absl::StrCat(path, ": "), Parse(bytes, model)));
  return model;
}

absl::StatusOr<tensorflow::SavedModel> ReadDirectory(std::string_view path) {
  const std::string prefix = absl::StrCat(absl::StripSuffix(path, "/"), "/");
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    const absl::StatusOr<FileStat> stat = Files().Stat(prefix + name);
    if (stat.ok()) return ReadFile(prefix + name, stat->size);
    if (!absl::IsNotFound(stat.status())) return stat.status();
  }
  if (Files().Stat(prefix + "checkpoint").ok()) return InvalidArgument(path, ": ", kIsCheckpoint);
  return NotFound(path, ": it is a directory with no saved_model.pb or saved_model.pbtxt");
}

}  // namespace

absl::StatusOr<tensorflow::SavedModel> ReadModelFile(std::string_view path) {
  const absl::StatusOr<FileStat> stat = Files().Stat(path);
  if (stat.ok()) return stat->is_directory ? ReadDirectory(path) : ReadFile(path, stat->size);
  // A checkpoint goes by the prefix of its files' names.
  if (absl::IsNotFound(stat.status()) && Files().Stat(absl::StrCat(path, ".index")).ok()) {
    return InvalidArgument(path, ": ", kIsCheckpoint);
  }
  return stat.status();
}

std::string TagsOf(const tensorflow::MetaGraphDef& meta_graph) {
  return absl::StrCat("[", absl::StrJoin(meta_graph.meta_info_def().tags(), ", "), "]");
}

}  // namespace tensord
