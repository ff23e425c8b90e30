#include "tensord/runtime/rpc/server_flags.h"

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/flags/commandlineflag.h"
#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/status.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/net/tls_context.h"
#include "tensord/runtime/rpc/parent_flags.h"
#include "tensord/runtime/rpc/tf_config.h"

namespace tensord {
namespace {
void KeepAllowFrom();
}  // namespace
}  // namespace tensord

ABSL_FLAG(std::string, cluster_spec, "localhost|localhost:2222",
          "Every job and the addresses of its tasks, as 'ps|host:1;host:2,worker|host:3'. "
          "'worker|5@host:3' gives a task's index.");
ABSL_FLAG(std::string, job_name, "", "This task's job. May be left out if there is only one.");
ABSL_FLAG(int, task_id, 0, "This task's index: unless given, its position in its job, from 0.");
ABSL_FLAG(int, replica, 0,
          "Which of its task's replicas this is, if 'ps|host:1+other:1' lists several.");
ABSL_FLAG(std::string, allow_from, "",
          "Whom to admit besides the cluster's hosts and this host's own user and root: addresses, "
          "CIDR ranges, host names, 'localhost' for every local user, or 'any', separated by "
          "commas. TENSORD_ALLOW_FROM adds more.")
    .OnUpdate(tensord::KeepAllowFrom);
ABSL_FLAG(int, cpu_devices, 1, "How many CPU devices this task has. They share its threads.");
ABSL_FLAG(double, session_gc_seconds, 0,
          "Closes a session whose last call began longer ago than this. 0 means never.");
ABSL_FLAG(std::string, session_config, "",
          "A serialized ConfigProto in base64: the base of each session's config. Its "
          "intra_op_parallelism_threads sizes the pool; its devices yield to --cpu_devices.");
ABSL_FLAG(double, peer_timeout_seconds, absl::ToDoubleSeconds(tensord::FaultOptions().peer_timeout),
          "Takes a task or client that is silent for this long for dead. 0 means never.");
ABSL_FLAG(size_t, max_abandoned_sessions, tensord::FaultOptions().max_abandoned_sessions,
          "How many sessions with no open connection and no state of their own are kept. The "
          "oldest are closed.");
ABSL_FLAG(double, abandoned_session_seconds,
          absl::ToDoubleSeconds(tensord::FaultOptions().abandoned_session_time),
          "How long a session with no open connection keeps its own variables, queues and tables, "
          "unless the task needs the room. 0 means for ever.");
ABSL_FLAG(double, drain_seconds, absl::ToDoubleSeconds(tensord::FaultOptions().drain_time),
          "How long the running steps may go on after SIGTERM.");
ABSL_FLAG(
    std::string, state_dir, "",
    "A directory in which a ps that gets SIGTERM leaves its state, so that the job goes on with "
    "its successor. Give it to every task.");
ABSL_FLAG(
    double, snapshot_seconds, 0,
    "How often a ps also writes its state while it trains, in case it is killed. 0 means never.");
ABSL_FLAG(double, restart_wait_seconds, absl::ToDoubleSeconds(tensord::FaultOptions().restart_wait),
          "How long steps wait for the successor of a ps that has --state_dir.");
ABSL_FLAG(std::string, tls_cert, "",
          "This task's certificate chain, as a PEM file. With --tls_key and --tls_ca it turns on "
          "mutual TLS. All three are read again when they change.");
ABSL_FLAG(std::string, tls_key, "", "The private key of --tls_cert, as an unencrypted PEM file.");
ABSL_FLAG(std::string, tls_ca, "", "The authorities whose certificates to accept, as a PEM file.");
ABSL_FLAG(bool, tls_only, false, "Refuses plain text even from a client on this host.");
ABSL_FLAG(std::optional<int>, http_port, std::nullopt,
          "Serves a status page at / and Prometheus metrics at /metrics. 0 picks a free port.");

// These hold for the whole process.
ABSL_FLAG(int64_t, max_memory_mb, tensord::TaskLimits().max_memory_mb,
          "A step that would take the task's memory past this many MiB fails. 0 means 90% of what "
          "the cgroup or the machine has.");
ABSL_FLAG(int64_t, max_graph_mb, tensord::TaskLimits().max_graph_mb,
          "The most MiB that a graph may have, also once its functions are inlined.");
ABSL_FLAG(int64_t, max_graph_nodes, tensord::TaskLimits().max_graph_nodes,
          "The most nodes that a graph may have, also once its functions are inlined.");
ABSL_FLAG(int64_t, max_nesting_depth, tensord::TaskLimits().max_nesting_depth,
          "How deeply function calls and datasets may nest.");
ABSL_FLAG(int64_t, max_sessions, tensord::TaskLimits().max_sessions,
          "The most open sessions that this task takes part in.");
ABSL_FLAG(int64_t, max_pending_transfers, tensord::TaskLimits().max_pending_transfers,
          "The most tensors that other tasks may be waiting for from this one.");
ABSL_FLAG(std::vector<std::string>, allowed_paths, {},
          "Directories, separated by commas, outside which ops and debug dumps can touch no file. "
          "Empty means no restriction.");
ABSL_FLAG(std::string, s3_metadata_service, "",
          "Where to ask for the instance's credentials for s3://, if no other source has any: on "
          "EC2, http://169.254.169.254. Empty means not to ask.");

namespace tensord {
namespace {

constexpr char kDefaultAddress[] = "localhost:2222";

struct Limit {
  const absl::Flag<int64_t>& flag;
  int64_t TaskLimits::* field;
  int64_t least;
};

constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
const Limit kLimits[] = {
    {FLAGS_max_memory_mb, &TaskLimits::max_memory_mb, 0},
    {FLAGS_max_graph_mb, &TaskLimits::max_graph_mb, 1},
    {FLAGS_max_graph_nodes, &TaskLimits::max_graph_nodes, 1},
    // Shallower calls are not counted.
    {FLAGS_max_nesting_depth, &TaskLimits::max_nesting_depth, 8},
    {FLAGS_max_sessions, &TaskLimits::max_sessions, 1},
    {FLAGS_max_pending_transfers, &TaskLimits::max_pending_transfers, 1},
};

// Abseil keeps only the last value of a flag that is repeated.
std::vector<std::string>& AllowFromValues() {
  static absl::NoDestructor<std::vector<std::string>> values;
  return *values;
}

void KeepAllowFrom() { AllowFromValues().push_back(absl::GetFlag(FLAGS_allow_from)); }

// "0 to 2", or "1, 5" if some are left out.
std::string DescribeIndices(const tensorflow::JobDef& job) {
  std::set<int> indices;
  for (const auto& [index, address] : job.tasks()) indices.insert(index);
  const int last = job.tasks_size() - 1;
  return *indices.rbegin() == last ? absl::StrCat("0 to ", last) : absl::StrJoin(indices, ", ");
}

absl::Status ChooseTask(tensorflow::ServerDef& server) {
  const auto& jobs = server.cluster().job();
  std::string name = absl::GetFlag(FLAGS_job_name);
  if (name.empty() && jobs.size() == 1) name = jobs[0].name();
  const auto job = absl::c_find_if(jobs, [&](const auto& each) { return each.name() == name; });
  if (job == jobs.end()) {
    const auto append_name = [](std::string* out, const auto& each) { *out += each.name(); };
    return InvalidArgument("--job_name: want one of the jobs in --cluster_spec (",
                           absl::StrJoin(jobs, ", ", append_name), "), got '", absl::CEscape(name),
                           "'");
  }
  const int task = absl::GetFlag(FLAGS_task_id);
  if (!job->tasks().contains(task)) {
    return InvalidArgument("--task_id: the job ", name, " has tasks ", DescribeIndices(*job),
                           ", not ", task);
  }
  const int replica = absl::GetFlag(FLAGS_replica);
  const auto last_replica = absl::c_count(job->tasks().at(task), ',');
  if (replica < 0 || replica > last_replica) {
    return InvalidArgument("--replica: the task has replicas 0 to ", last_replica, ", not ",
                           replica);
  }
  server.set_replica(replica);
  server.set_job_name(name);
  server.set_task_index(task);
  return absl::OkStatus();
}

absl::StatusOr<FaultOptions> FaultOptionsFromFlags() {
  constexpr double kOneDay = 86'400;
  const double timeout = absl::GetFlag(FLAGS_peer_timeout_seconds);
  if (timeout != 0 && !(timeout >= 1 && timeout <= kOneDay)) {
    return InvalidArgument("--peer_timeout_seconds: want 0, or 1 to ", kOneDay, ", got ", timeout);
  }
  const double drain = absl::GetFlag(FLAGS_drain_seconds);
  if (!(drain >= 0)) return InvalidArgument("--drain_seconds: want 0 or more, got ", drain);
  const double kept = absl::GetFlag(FLAGS_abandoned_session_seconds);
  if (!(kept >= 0)) {
    return InvalidArgument("--abandoned_session_seconds: want 0 or more, got ", kept);
  }
  const double restart_wait = absl::GetFlag(FLAGS_restart_wait_seconds);
  if (!(restart_wait >= 0)) {
    return InvalidArgument("--restart_wait_seconds: want 0 or more, got ", restart_wait);
  }
  return FaultOptions{timeout == 0 ? absl::InfiniteDuration() : absl::Seconds(timeout),
                      absl::GetFlag(FLAGS_max_abandoned_sessions), absl::Seconds(drain),
                      kept == 0 ? absl::InfiniteDuration() : absl::Seconds(kept),
                      absl::Seconds(restart_wait)};
}

absl::StatusOr<StateOptions> StateOptionsFromFlags() {
  constexpr double kLeastPeriod = 0.01;
  StateOptions state;
  state.directory = absl::StripAsciiWhitespace(absl::GetFlag(FLAGS_state_dir));
  const double period = absl::GetFlag(FLAGS_snapshot_seconds);
  if (period != 0 && !(period >= kLeastPeriod)) {
    return InvalidArgument("--snapshot_seconds: want 0, or ", kLeastPeriod, " or more, got ",
                           period);
  }
  if (period != 0 && state.directory.empty()) {
    return InvalidArgument("--snapshot_seconds: snapshots need --state_dir");
  }
  state.snapshot_period = absl::Seconds(period);
  state.on_replaced = [] { std::_Exit(EXIT_FAILURE); };
  return state;
}

absl::Status DefineTask(std::string_view tf_config, GrpcServer::Options& options) {
  absl::StatusOr<tensorflow::ServerDef> server = ParseTfConfig(tf_config, kDefaultAddress);
  RETURN_IF_ERROR(WithPrefix("TF_CONFIG: ", server.status()));
  if (server->has_cluster()) {
    options.server = *std::move(server);
    options.separate_job = kEvaluatorJob;
    return absl::OkStatus();
  }
  const auto cluster = ParseClusterSpec(absl::GetFlag(FLAGS_cluster_spec));
  RETURN_IF_ERROR(WithPrefix("--cluster_spec: ", cluster.status()));
  *options.server.mutable_cluster() = *cluster;
  return ChooseTask(options.server);
}

absl::Status ReadTlsFlags(GrpcServer::Options& options) {
  const TlsOptions tls{absl::GetFlag(FLAGS_tls_cert), absl::GetFlag(FLAGS_tls_key),
                       absl::GetFlag(FLAGS_tls_ca), absl::GetFlag(FLAGS_tls_only)};
  if (tls.cert.empty() && tls.key.empty() && tls.ca.empty() && !tls.only) return absl::OkStatus();
  options.tls = tls;
  return WithPrefix("--tls_", TlsContext::Create({tls.cert, tls.key, tls.ca}).status());
}

}  // namespace

bool HasClusterFlags(absl::Span<const std::string_view> arguments) {
  // Abseil does not say which flags were given. The values show those from a --flagfile.
  static const LazyRE2 cluster_flag = {"(?s)--?(cluster_spec|job_name|task_id)(=.*)?"};
  const auto is_cluster_flag = [](std::string_view each) {
    return RE2::FullMatch(each, *cluster_flag);
  };
  const auto has_changed = [](const auto& definition) {
    const absl::CommandLineFlag& flag = absl::GetFlagReflectionHandle(definition);
    return flag.CurrentValue() != flag.DefaultValue();
  };
  return absl::c_any_of(arguments, is_cluster_flag) || has_changed(FLAGS_cluster_spec) ||
         has_changed(FLAGS_job_name) || has_changed(FLAGS_task_id) || has_changed(FLAGS_replica);
}

absl::StatusOr<GrpcServer::Options> ServerOptionsFromFlags(std::string_view tf_config) {
  GrpcServer::Options options;
  RETURN_IF_ERROR(DefineTask(tf_config, options));
  options.allow_from = AllowFromValues();
  RETURN_IF_ERROR(ReadTlsFlags(options));

  tensorflow::ConfigProto& config = *options.server.mutable_default_session_config();
  std::string serialized;
  if (!absl::Base64Unescape(absl::GetFlag(FLAGS_session_config), &serialized) ||
      !config.ParseFromString(serialized)) {
    return InvalidArgument("--session_config: want a serialized ConfigProto in base64");
  }

  const int devices = absl::GetFlag(FLAGS_cpu_devices);
  if (devices < 1 || devices > GrpcServer::kMaxCpuDevices) {
    return InvalidArgument("--cpu_devices: want 1 to ", GrpcServer::kMaxCpuDevices, ", got ",
                           devices);
  }
  (*config.mutable_device_count())["CPU"] = devices;

  const double gc_seconds = absl::GetFlag(FLAGS_session_gc_seconds);
  if (!(gc_seconds >= 0)) {
    return InvalidArgument("--session_gc_seconds: want 0 or more, got ", gc_seconds);
  }
  options.session_gc = absl::Seconds(gc_seconds);
  ASSIGN_OR_RETURN(options.faults, FaultOptionsFromFlags());

  ASSIGN_OR_RETURN(options.state, StateOptionsFromFlags());
  options.http_port = absl::GetFlag(FLAGS_http_port);
  if (const int port = options.http_port.value_or(0); port < 0 || port > 65535) {
    return InvalidArgument("--http_port: want 0 to 65535, got ", port);
  }
  return options;
}

absl::Status ApplyLimitFlags() {
  for (const Limit& limit : kLimits) {
    const int64_t value = absl::GetFlag(limit.flag);
    if (value < limit.least || value > kMost) {
      return InvalidArgument("--", absl::GetFlagReflectionHandle(limit.flag).Name(), ": want ",
                             limit.least, " to ", kMost, ", got ", value);
    }
    task_limits.*limit.field = value;
  }
  // The store reads it from there, as it must in TensorFlow's processes.
  if (const std::string url = absl::GetFlag(FLAGS_s3_metadata_service); !url.empty()) {
    setenv("TENSORD_S3_METADATA_SERVICE", url.c_str(), /*overwrite=*/1);
  }
  return WithPrefix("--allowed_paths: ", SetAllowedPaths(absl::GetFlag(FLAGS_allowed_paths)));
}

std::string ServerFlagsHelp() {
  std::string help;
  const auto describe_flag = [&](const absl::CommandLineFlag& flag) {
    absl::StrAppend(&help, "  --", flag.Name(), " (default: '", flag.DefaultValue(), "')\n      ",
                    flag.Help(), "\n");
  };
  const auto describe = [&](const auto& definition) {
    describe_flag(absl::GetFlagReflectionHandle(definition));
  };
  describe(FLAGS_cluster_spec);
  describe(FLAGS_job_name);
  describe(FLAGS_task_id);
  describe(FLAGS_replica);
  describe(FLAGS_allow_from);
  describe(FLAGS_tls_cert);
  describe(FLAGS_tls_key);
  describe(FLAGS_tls_ca);
  describe(FLAGS_tls_only);
  describe(FLAGS_cpu_devices);
  describe(FLAGS_session_gc_seconds);
  describe(FLAGS_session_config);
  describe(FLAGS_peer_timeout_seconds);
  describe(FLAGS_max_abandoned_sessions);
  describe(FLAGS_abandoned_session_seconds);
  describe(FLAGS_drain_seconds);
  describe(FLAGS_state_dir);
  describe(FLAGS_snapshot_seconds);
  describe(FLAGS_restart_wait_seconds);
  describe(FLAGS_http_port);
  for (const Limit& limit : kLimits) describe(limit.flag);
  describe(FLAGS_allowed_paths);
  describe(FLAGS_s3_metadata_service);
  for (const absl::CommandLineFlag* flag : ParentFlags()) describe_flag(*flag);
  return help;
}

}  // namespace tensord
