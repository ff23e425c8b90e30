#include "tensord/lib/executor/debug_dump.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <memory>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/hash.h"
#include "tensord/protobuf/config.pb.h"
#include "tensord/protobuf/event.pb.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

// Never repeats, because the time is all that tells apart the files of a loop's iterations.
int64_t UniqueMicros() {
  static std::atomic<int64_t> last = 0;  // Only has to give each caller a later time.
  const int64_t now = absl::ToUnixMicros(absl::Now());
  int64_t previous = last.load();
  while (!last.compare_exchange_weak(previous, std::max(now, previous + 1))) {
  }
  return std::max(now, previous + 1);
}

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
      absl::StrAppendFormat(&quoted, "\\u%04x", c);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string JsonList(const std::vector<std::string>& items) {
  const auto append = [](std::string* out, const std::string& item) { *out += JsonString(item); };
  return absl::StrCat("[", absl::StrJoin(items, ",", append), "]");
}

std::string DeviceDirectory(std::string_view directory, std::string_view device) {
  return absl::StrCat(directory, "/_tfdbg_device_",
                      absl::StrReplaceAll(device, {{"/", ","}, {":", "_"}}));
}

// Writes the file `<stem>_<time>`.
absl::Status WriteEvent(std::string_view stem, tensorflow::Event& event) {
  const int64_t micros = UniqueMicros();
  const std::string path = absl::StrCat(stem, "_", micros);
  event.set_wall_time(static_cast<double>(micros));
  if (event.ByteSizeLong() > INT_MAX) {
    return ResourceExhausted("The debug dump ", path, " would exceed 2 GiB");
  }
  RETURN_IF_ERROR(Files().MakeDirectories(path.substr(0, path.rfind('/'))));
  ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, Files().OpenForWriting(path));
  RETURN_IF_ERROR(file->Append(event.SerializeAsString()));
  return file->Close();
}

}  // namespace

absl::StatusOr<std::string> DirectoryOfDebugUrl(std::string_view url) {
  if (std::string_view path = url; absl::ConsumePrefix(&path, "file://") && !path.empty()) {
    return std::string(path);
  }
  return Unimplemented("tensord supports only debug URLs of the form file://DIRECTORY, not '", url,
                       "'");
}

absl::Status WriteDebugRunMetadata(const tensorflow::DebugOptions& options, const DebugRun& run) {
  std::set<std::string> directories;
  for (const tensorflow::DebugTensorWatch& watch : options.debug_tensor_watch_opts()) {
    for (const std::string& url : watch.debug_urls()) {
      ASSIGN_OR_RETURN(std::string directory, DirectoryOfDebugUrl(url));
      directories.insert(std::move(directory));
    }
  }
  tensorflow::Event event;
  event.mutable_log_message()->set_message(
      absl::StrFormat(R"({"global_step":%d,"session_run_index":%d,"executor_step_index":%d,)"
                      R"("input_names":%s,"output_names":%s,"target_nodes":%s})",
                      options.global_step(), run.session_run_index, run.executor_step_index,
                      JsonList(run.inputs), JsonList(run.outputs), JsonList(run.targets)));
  for (const std::string& directory : directories) {
    RETURN_IF_ERROR(WriteEvent(absl::StrFormat("%s/_tfdbg_core_metadata_sessionrun%014d", directory,
                                               run.session_run_index),
                               event));
  }
  return absl::OkStatus();
}

absl::Status WriteDebugGraph(std::string_view directory, std::string_view device,
                             const tensorflow::GraphDef& graph) {
  tensorflow::Event event;
  event.set_graph_def(graph.SerializeAsString());
  return WriteEvent(absl::StrCat(DeviceDirectory(directory, device), "/_tfdbg_graph_hash",
                                 Hash64(event.graph_def())),
                    event);
}

absl::Status WriteDebugTensor(std::string_view directory, const DebugTensorName& name,
                              const Tensor& tensor) {
  // A node's name scopes become directories.
  for (const std::string_view scope : absl::StrSplit(name.node, '/')) {
    if (scope == "..") {
      return InvalidArgument("The dump of node '", name.node, "' would lie outside ", directory);
    }
  }
  tensorflow::Event event;
  tensorflow::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(std::string(name.node));
  value.set_node_name(absl::StrCat(name.node, ":", name.output, ":", name.debug_op));
  value.mutable_tensor();
  if (tensor.has_value()) {
    RETURN_IF_ERROR(EncodeTensor(tensor, *value.mutable_tensor(), TensorForm::kFields));
  }
  return WriteEvent(absl::StrCat(DeviceDirectory(directory, name.device), "/", name.node, "_",
                                 name.output, "_", name.debug_op),
                    event);
}

}  // namespace tensord
