#include "tensord/runtime/rpc/tf_config.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "re2/re2.h"
#include "tensord/runtime/core/cluster_spec.h"

namespace tensord {
namespace {

using google::protobuf::Value;
using Tasks = std::map<int, std::string>;
using Jobs = std::map<std::string, Tasks>;

// Kubeflow's key for a cluster of only those tasks that this one needs.
constexpr char kSparseCluster[] = "sparseCluster";
constexpr size_t kExcerptBytes = 30;

struct OwnTask {
  std::string job;
  int index = 0;
};

absl::StatusOr<Value> ParseJson(std::string_view json) {
  Value root;
  const absl::Status status = google::protobuf::util::JsonStringToMessage(json, &root);
  if (status.ok()) return root;
  // The rest of protobuf's message is about its own types, and has random spaces.
  static const LazyRE2 spaces = {" +"};
  static const LazyRE2 place = {R"(\(offset ?(\d+) ?\) ?: (.*))"};
  std::string message(status.message());
  RE2::GlobalReplace(&message, *spaces, " ");
  size_t offset = json.size();
  std::string cause = message;
  RE2::PartialMatch(message, *place, &offset, &cause);
  const std::string_view before = json.substr(0, offset);
  const size_t shown = std::min(before.size(), kExcerptBytes);
  std::string excerpt = absl::StrCat(before.substr(before.size() - shown), " <HERE> ",
                                     json.substr(before.size(), kExcerptBytes));
  std::replace_if(excerpt.begin(), excerpt.end(), absl::ascii_iscntrl, ' ');
  return InvalidArgument("bad JSON at line ", std::count(before.begin(), before.end(), '\n') + 1,
                         ", column ", before.size() - (before.rfind('\n') + 1) + 1, ": ", cause,
                         "\n  ", excerpt);
}

absl::Status Mistake(std::string_view place, std::string_view wanted, const Value& found) {
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(found, &json).ok()) json = "something else";
  return InvalidArgument(place, ": want ", wanted, ", got ", json);
}

// Null if it is missing, or JSON's null.
const Value* Member(const Value& object, const char* key) {
  const auto& members = object.struct_value().fields();
  const auto found = members.find(key);
  return found == members.end() || found->second.has_null_value() ? nullptr : &found->second;
}

std::optional<int> ParseIndex(std::string_view text) {
  int index = 0;
  if (!absl::SimpleAtoi(text, &index) || index < 0) return std::nullopt;
  return index;
}

absl::Status AddTask(const std::string& place, int index, const Value& value, Tasks& tasks) {
  const std::string_view address = absl::StripAsciiWhitespace(value.string_value());
  if (!PortOf(address).ok()) return Mistake(place, R"("host:port" or "[IPv6]:port")", value);
  if (tasks.emplace(index, address).second) return absl::OkStatus();
  return InvalidArgument(place, ": task ", index, " is listed twice");
}

absl::StatusOr<Tasks> ReadTasks(const std::string& place, const Value& job) {
  if (!job.has_list_value() && !job.has_struct_value() && !job.has_null_value()) {
    return Mistake(place, "a list of addresses, or an object of them by index", job);
  }
  Tasks tasks;
  const auto& list = job.list_value().values();
  for (int i = 0; i < list.size(); ++i) {
    RETURN_IF_ERROR(AddTask(absl::StrCat(place, "[", i, "]"), i, list[i], tasks));
  }
  for (const auto& [key, address] : job.struct_value().fields()) {
    const std::string entry = absl::StrCat(place, "[\"", absl::CEscape(key), "\"]");
    const std::optional<int> index = ParseIndex(key);
    if (!index) return InvalidArgument(entry, ": want a task's index as the key");
    RETURN_IF_ERROR(AddTask(entry, *index, address, tasks));
  }
  return tasks;
}

// Leaves out the jobs that have no task.
absl::StatusOr<Jobs> ReadJobs(const Value& root, const char* key) {
  Jobs jobs;
  const Value* cluster = Member(root, key);
  if (cluster == nullptr) return jobs;
  if (!cluster->has_struct_value()) return Mistake(key, "an object of jobs", *cluster);
  for (const auto& [name, job] : cluster->struct_value().fields()) {
    const std::string place = absl::StrCat(key, ".", absl::CEscape(name));
    ASSIGN_OR_RETURN(Tasks tasks, ReadTasks(place, job));
    if (!tasks.empty() &&
        !jobs.emplace(absl::StripAsciiWhitespace(name), std::move(tasks)).second) {
      return InvalidArgument(place, ": the job is listed twice");
    }
  }
  return jobs;
}

absl::StatusOr<OwnTask> ReadOwnTask(const Value& root) {
  OwnTask own;
  const Value* task = Member(root, "task");
  if (task == nullptr) return own;
  if (!task->has_struct_value()) return Mistake("task", "an object with type and index", *task);
  if (const Value* type = Member(*task, "type")) {
    if (!type->has_string_value()) return Mistake("task.type", "a job's name", *type);
    own.job = absl::StripAsciiWhitespace(type->string_value());
  }
  if (const Value* value = Member(*task, "index")) {
    // Templates often quote it, which TensorFlow allows.
    const std::optional<int> index =
        ParseIndex(value->has_number_value() ? absl::StrFormat("%.17g", value->number_value())
                                             : value->string_value());
    if (!index) return Mistake("task.index", "a whole number from 0", *value);
    own.index = *index;
  }
  return own;
}

template <typename Map>
std::string Keys(const Map& map) {
  return absl::StrJoin(
      map, ", ", [](std::string* out, const auto& entry) { absl::StrAppend(out, entry.first); });
}

absl::StatusOr<tensorflow::ServerDef> Define(const Jobs& jobs, const OwnTask& own) {
  if (jobs.empty()) return InvalidArgument("cluster: it is missing, or has no task");
  const auto job = jobs.find(own.job);
  if (job == jobs.end()) {
    return InvalidArgument("task.type: want one of the cluster's jobs (", Keys(jobs), "), got \"",
                           absl::CEscape(own.job), "\"");
  }
  if (job->second.count(own.index) == 0) {
    return InvalidArgument("task.index: the job ", own.job, " has tasks ", Keys(job->second),
                           ", not ", own.index);
  }
  tensorflow::ServerDef server;
  server.set_job_name(own.job);
  server.set_task_index(own.index);
  for (const auto& [name, tasks] : jobs) {
    tensorflow::JobDef& definition = *server.mutable_cluster()->add_job();
    definition.set_name(name);
    definition.mutable_tasks()->insert(tasks.begin(), tasks.end());
  }
  RETURN_IF_ERROR(WithPrefix("cluster: ", AddressesOf(server.cluster()).status()));
  return server;
}

}  // namespace

absl::StatusOr<tensorflow::ServerDef> ParseTfConfig(std::string_view json,
                                                    std::string_view default_address) {
  absl::ConsumePrefix(&json, "\xEF\xBB\xBF");
  if (absl::StripAsciiWhitespace(json).empty()) return tensorflow::ServerDef();
  ASSIGN_OR_RETURN(const Value root, ParseJson(json));
  if (!root.has_struct_value()) return Mistake("the whole value", "an object", root);
  const bool is_sparse = Member(root, "cluster") == nullptr;
  ASSIGN_OR_RETURN(Jobs jobs, ReadJobs(root, is_sparse ? kSparseCluster : "cluster"));
  ASSIGN_OR_RETURN(OwnTask own, ReadOwnTask(root));
  if (jobs.empty() && own.job.empty()) return tensorflow::ServerDef();

  const auto evaluators = jobs.find(kEvaluatorJob);
  if (own.job == kEvaluatorJob &&
      (evaluators == jobs.end() || evaluators->second.count(own.index) == 0)) {
    return Define({{kEvaluatorJob, {{own.index, std::string(default_address)}}}}, own);
  }
  // There a ps is given a list of its own address alone, whatever its index.
  if (const auto ps = jobs.find("ps"); is_sparse && own.job == "ps" && ps != jobs.end() &&
                                       ps->second.size() == 1 && ps->second.count(0) != 0) {
    ps->second = Tasks{{own.index, ps->second.at(0)}};
  }
  if (own.job.empty() && jobs.size() - jobs.count(kEvaluatorJob) == 1) {
    const auto only = jobs.begin() == evaluators ? std::next(evaluators) : jobs.begin();
    if (only->second.size() == 1) own.job = only->first;
  }
  return Define(jobs, own);
}

}  // namespace tensord
