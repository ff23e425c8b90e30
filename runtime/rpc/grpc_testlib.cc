#include "tensord/runtime/rpc/grpc_testlib.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rpc/client_channel.h"
#include "tensord/runtime/rpc/testing/port_testing.h"
#include "tensord/runtime/rpc/testing/process_testing.h"

namespace tensord {
namespace {

using tensorflow::GetStatusResponse;

// Between attempts to reach a starting task, we check that it has not exited.
constexpr absl::Duration kAttemptTimeout = absl::Seconds(1);
constexpr int kMaxAttempts = 120;

// Among the program's runfiles, whatever this repository is called and the current folder is.
std::string DefaultServer() {
  std::error_code ignored;  // ChildProcess reports the path that results.
  const char* of_test = std::getenv("TEST_SRCDIR");
  const std::string runfiles =
      of_test != nullptr
          ? of_test
          : std::filesystem::read_symlink("/proc/self/exe", ignored).string() + ".runfiles";
  return runfiles + "/" TENSORD_TESTLIB_SERVER;
}

absl::StatusOr<GetStatusResponse> GetStatus(const ClientChannel& channel) {
  CallOptions options;
  options.timeout = kAttemptTimeout;
  options.wait_for_task = true;
  return channel.Call<GetStatusResponse>("/tensorflow.WorkerService/GetStatus", options,
                                         tensorflow::GetStatusRequest());
}

}  // namespace

absl::StatusOr<TestCluster> TestCluster::Start(Options options) {
  if (options.num_tasks < 1)
    return InvalidArgument("Want 1 or more tasks, got ", options.num_tasks);
  if (options.command.empty()) options.command = {DefaultServer()};
  std::vector<std::string> addresses(options.num_tasks);
  for (std::string& address : addresses) {
    ASSIGN_OR_RETURN(address, ReserveLoopbackAddress());
  }

  TestCluster cluster;
  const std::string spec = "--cluster_spec=worker|" + absl::StrJoin(addresses, ";");
  for (int index = 0; index < options.num_tasks; ++index) {
    Task& task = cluster.tasks_.emplace_back();
    task.address = addresses[index];
    task.command = options.command;
    task.command.insert(task.command.end(),
                        {spec, "--job_name=worker", absl::StrCat("--task_id=", index)});
    task.command.insert(task.command.end(), options.flags.begin(), options.flags.end());
    ASSIGN_OR_RETURN(task.process, ChildProcess::Start(task.command));
  }
  for (Task& task : cluster.tasks_) RETURN_IF_ERROR(AwaitDevices(task));
  return cluster;
}

TestCluster::TestCluster() = default;
TestCluster::TestCluster(TestCluster&& other) noexcept = default;
TestCluster& TestCluster::operator=(TestCluster&& other) noexcept = default;
TestCluster::~TestCluster() = default;

std::vector<tensorflow::DeviceAttributes> TestCluster::devices() const {
  std::vector<tensorflow::DeviceAttributes> all;
  for (const Task& task : tasks_) all.insert(all.end(), task.devices.begin(), task.devices.end());
  return all;
}

int TestCluster::Kill(int task, int signal) { return tasks_[task].process->Stop(signal); }

absl::Status TestCluster::Restart(int task) {
  Kill(task);
  ASSIGN_OR_RETURN(tasks_[task].process, ChildProcess::Start(tasks_[task].command));
  return AwaitDevices(tasks_[task]);
}

absl::Status TestCluster::AwaitDevices(Task& task) {
  const ClientChannel channel(task.address);
  absl::StatusOr<GetStatusResponse> status;
  std::optional<int> exit_status;
  for (int attempt = 0; attempt < kMaxAttempts && !status.ok() && !exit_status; ++attempt) {
    status = GetStatus(channel);
    exit_status = task.process->ExitStatus();
  }
  const std::string command = absl::StrJoin(task.command, " ");
  if (exit_status) return Unavailable(command, " exited with status ", *exit_status);
  if (!status.ok()) return WithPrefix(command + " does not answer: ", status.status());
  task.devices.assign(status->device_attributes().begin(), status->device_attributes().end());
  return absl::OkStatus();
}

}  // namespace tensord
