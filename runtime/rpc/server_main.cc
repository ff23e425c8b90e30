#include "tensord/runtime/rpc/server_main.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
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
#include "tensord/platform/memory.h"
#include "tensord/runtime/cluster_spec.h"
#include "tensord/runtime/commands/commands.h"
#include "tensord/runtime/rpc/introspection.h"
#include "tensord/runtime/rpc/limit_flags.h"
#include "tensord/runtime/rpc/server_flags.h"

namespace tensord {
namespace {

constexpr std::string_view kVersion = "0.1.0";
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

absl::Status Serve(int argc, char** argv, const OpRegistry& ops) {
  RETURN_IF_ERROR(ParseFlags(argc, argv));
  const std::string_view tf_config = TfConfig(argc, argv);
  ASSIGN_OR_RETURN(const GrpcServer::Options options, ServerOptionsFromFlags(tf_config));
  RETURN_IF_ERROR(ApplyLimitFlags());
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  TuneMallocForServing();
  RaiseOpenFileLimit();

  // Threads inherit the mask, so only sigwait sees these.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  EnableHealthAndReflection();
  GrpcServer server(ops, options);
  absl::Status started = server.Start();
  if (absl::StartsWith(started.message(), "--")) return started;  // It names its own flag.
  RETURN_IF_ERROR(WithPrefix(tf_config.empty() ? "--cluster_spec: " : "TF_CONFIG: ", started));
  LOG(INFO) << "Started server with target: " << server.target() << " as "
            << TaskName(options.server.job_name(), options.server.task_index());
  int signal = 0;
  sigwait(&stop_signals, &signal);
  LOG(INFO) << "Stopping";
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);  // A second one ends the process at once.
  if (signal == SIGTERM && !server.Drain()) {
    LOG(WARNING) << "Failing the steps that are still running after " << options.faults.drain_time
                 << " (--drain_seconds)";
  }
  return absl::OkStatus();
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
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "tensord: " << status.message() << '\n';
  return EXIT_FAILURE;
}

}  // namespace tensord
