#include "tensord/runtime/core/cluster_spec.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace tensord {
namespace {

constexpr int kHighestPort = 65535;

std::string Quoted(std::string_view text) { return absl::StrCat("'", absl::CEscape(text), "'"); }

// `task` is "host:port" or "index@host:port".
absl::Status AddTask(std::string_view task, int position, tensorflow::JobDef& job) {
  int index = position;
  if (const size_t at = task.find('@'); at != std::string_view::npos) {
    if (!absl::SimpleAtoi(task.substr(0, at), &index)) {
      return InvalidArgument("want a task as host:port or index@host:port, got ", Quoted(task));
    }
    task.remove_prefix(at + 1);
  }
  if (job.tasks().contains(index)) {
    return InvalidArgument(TaskName(job.name(), index), " is listed twice");
  }
  (*job.mutable_tasks())[index] =
      absl::StrJoin(absl::StrSplit(task, '+'), ",", [](std::string* out, std::string_view address) {
        absl::StrAppend(out, absl::StripAsciiWhitespace(address));
      });
  return absl::OkStatus();
}

}  // namespace

std::string TaskName(std::string_view job, int index, int replica) {
  return absl::StrCat("/job:", job, "/replica:", replica, "/task:", index);
}

absl::StatusOr<tensorflow::ClusterDef> ParseClusterSpec(std::string_view spec) {
  tensorflow::ClusterDef cluster;
  for (const std::string_view job_spec : absl::StrSplit(spec, ',', absl::SkipWhitespace())) {
    const std::vector<std::string_view> parts = absl::StrSplit(job_spec, '|');
    if (parts.size() != 2) {
      return InvalidArgument("want a job as name|host:port;host:port, got ", Quoted(job_spec));
    }
    tensorflow::JobDef& job = *cluster.add_job();
    job.set_name(absl::StripAsciiWhitespace(parts[0]));
    // An empty address before the end would shift the tasks after it, so it is an error.
    std::vector<std::string_view> addresses = absl::StrSplit(parts[1], ';');
    if (addresses.size() > 1 && absl::StripAsciiWhitespace(addresses.back()).empty()) {
      addresses.pop_back();
    }
    for (int position = 0; position < addresses.size(); ++position) {
      RETURN_IF_ERROR(AddTask(addresses[position], position, job));
    }
  }
  if (cluster.job().empty()) return InvalidArgument("it names no job");
  RETURN_IF_ERROR(AddressesOf(cluster).status());
  return cluster;
}

absl::StatusOr<TaskAddresses> AddressesOf(const tensorflow::ClusterDef& cluster) {
  static const LazyRE2 job_name = {"[A-Za-z][A-Za-z0-9_]*"};
  TaskAddresses addresses;
  std::set<std::string_view> jobs;
  for (const tensorflow::JobDef& job : cluster.job()) {
    if (!RE2::FullMatch(job.name(), *job_name)) {
      return InvalidArgument("a job's name is a letter, then letters, digits and underscores, not ",
                             Quoted(job.name()));
    }
    if (!jobs.insert(job.name()).second) {
      return InvalidArgument("the job ", Quoted(job.name()), " is listed twice");
    }
    for (const auto& [index, replicas] : job.tasks()) {
      if (index < 0) return InvalidArgument(TaskName(job.name(), index), " has a negative index");
      int replica = 0;
      for (const std::string_view address : absl::StrSplit(replicas, ',')) {
        std::string task = TaskName(job.name(), index, replica++);
        RETURN_IF_ERROR(WithPrefix(task + ": ", PortOf(address).status()));
        addresses.emplace(std::move(task), address);
      }
    }
  }
  return addresses;
}

absl::StatusOr<int> PortOf(std::string_view address) {
  static const LazyRE2 host_and_port = {R"((?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5}))"};
  int port = 0;
  if (!RE2::FullMatch(address, *host_and_port, &port) || port > kHighestPort) {
    return InvalidArgument("want an address as host:port, got ", Quoted(address));
  }
  return port;
}

}  // namespace tensord
