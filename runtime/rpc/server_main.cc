#include "tensord/runtime/rpc/server_main.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "tensord/platform/memory.h"
#include "tensord/runtime/commands/commands.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/parent_flags.h"
#include "tensord/runtime/rpc/server_flags.h"
#include "tensord/runtime/rpc/stop_signals.h"

namespace tensord {
namespace {

constexpr std::string_view kVersion = TENSORD_VERSION;  // MODULE.bazel's.
constexpr std::string_view kUsage =
    "one task of a TensorFlow cluster.\n\n"
    "  tensord --cluster_spec='ps|host:1;host:2,worker|host:3' --job_name=ps --task_id=0\n\n"
    "Without those three flags it reads TF_CONFIG, or else is a cluster of one task, on\n"
    "localhost:2222.";

// Abseil would answer this too, but with a failing exit status.
bool AsksForHelp(std::string_view argument) { return argument == "--help" || argument == "-h"; }

absl::Status ParseFlags(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.version_string = [] { return absl::StrCat("tensord ", kVersion, "\n"); };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage(kUsage);
  const std::vector<char*> positional = absl::ParseCommandLine(argc, argv);
  if (positional.size() <= 1) return absl::OkStatus();
  return InvalidArgument("unexpected argument '", absl::CEscape(positional[1]), "'; see --help");
}

// Empty if it is unset, or overridden by flags.
std::string_view TfConfig(int argc, char** argv) {
  const char* value = std::getenv("TF_CONFIG");
  const std::vector<std::string_view> arguments(argv, argv + argc);
  return value == nullptr || HasClusterFlags(arguments) ? "" : value;
}

// A ps has a few sockets for each worker, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool NamesItsSetting(const absl::Status& error) {
  return absl::StartsWith(error.message(), "--") || absl::StartsWith(error.message(), "TENSORD_");
}

// Returns only if the task cannot start.
absl::Status Serve(int argc, char** argv, const OpRegistry& ops) {
  RETURN_IF_ERROR(ParseFlags(argc, argv));
  const std::string_view tf_config = TfConfig(argc, argv);
  ASSIGN_OR_RETURN(const GrpcServer::Options options, ServerOptionsFromFlags(tf_config));
  RETURN_IF_ERROR(ApplyLimitFlags());
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  TuneMallocForServing();
  RaiseOpenFileLimit();
  // A log that is full, or whose reader has gone, must not end the task.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  BlockStopSignals();
  RETURN_IF_ERROR(ConnectToParent());

  // These hold for every gRPC server of the process, so an embedded task must not set them. This
  // file's BUILD rule links the health service's descriptor, for reflection.
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  GrpcServer server(ops, options);
  absl::Status started = server.Start();
  if (NamesItsSetting(started)) return started;
  RETURN_IF_ERROR(WithPrefix(tf_config.empty() ? "--cluster_spec: " : "TF_CONFIG: ", started));
  LOG(INFO) << "Started server with target: " << server.target() << " as "
            << TaskName(options.server.job_name(), options.server.task_index(),
                        options.server.replica());
  const int signal = AwaitStopSignal(StopSenderFromFlags());
  LOG(INFO) << "Stopping";
  if (signal == SIGTERM && !server.Drain()) {
    LOG(WARNING) << "Failing the steps that are still running after " << options.faults.drain_time
                 << " (--drain_seconds)";
  }
  server.Stop();
  std::fflush(nullptr);
  // Not with status 0, which tells a launcher that the work is finished.
  DieOf(signal);
}

}  // namespace

int ServerMain(int argc, char** argv, const OpRegistry& ops) {
  if (std::any_of(argv, argv + argc, AsksForHelp)) {
    std::cout << "tensord: " << kUsage << "\n\n" << ServerFlagsHelp() << '\n' << kCommandsHelp;
    return EXIT_SUCCESS;
  }
  const std::vector<std::string_view> arguments(argv + std::min(argc, 1), argv + argc);
  if (const std::optional<int> exit_status = RunCommand(arguments, ops)) return *exit_status;
  const absl::Status status = Serve(argc, argv, ops);
  std::cerr << "tensord: " << status.message() << '\n';
  return EXIT_FAILURE;
}

}  // namespace tensord
