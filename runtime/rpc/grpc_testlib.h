// Stable: later releases keep this interface working.
#ifndef TENSORD_RUNTIME_RPC_GRPC_TESTLIB_H_
#define TENSORD_RUNTIME_RPC_GRPC_TESTLIB_H_

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "tensord/platform/status.h"
#include "tensord/protobuf/cluster.pb.h"

namespace tensord {

class ChildProcess;

// The tasks of the job "worker", each a process on a free loopback port. They die with this object,
// or with the thread that started them. For one thread at a time.
//
//   ASSERT_OK_AND_ASSIGN(TestCluster cluster, TestCluster::Start({2, {"--cpu_devices=3"}}));
//   ASSERT_OK_AND_ASSIGN(auto session, GrpcSession::Create(cluster.target(0), graph));
class TestCluster {
 public:
  struct Options {
    int num_tasks = 1;
    // For every task, after those that say which task it is.
    std::vector<std::string> flags;
    // A program that takes tensord's flags, and its first arguments. By default it is tensord with
    // the ops of ops_testing.cc. For a server with your own ops, put it in the test's `data` and
    // give its $(rootpath) here.
    std::vector<std::string> command;
  };

  // Returns once every task answers.
  static absl::StatusOr<TestCluster> Start(Options options);

  TestCluster(TestCluster&& other) noexcept;
  TestCluster& operator=(TestCluster&& other) noexcept;
  ~TestCluster();

  int num_tasks() const { return static_cast<int>(tasks_.size()); }
  // "host:port" and "grpc://host:port". A restart keeps them.
  const std::string& address(int task) const { return tasks_[task].address; }
  std::string target(int task) const { return "grpc://" + address(task); }
  // Of all tasks in turn, as each last started.
  std::vector<tensorflow::DeviceAttributes> devices() const;

  // Waits for the task to end, and gives its exit status as a shell does.
  int Kill(int task, int signal = SIGKILL);
  // Kills the task if it runs. Returns once the new one answers.
  absl::Status Restart(int task);

 private:
  struct Task {
    std::string address;
    std::vector<std::string> command;
    std::unique_ptr<ChildProcess> process;
    std::vector<tensorflow::DeviceAttributes> devices;
  };

  TestCluster();
  static absl::Status AwaitDevices(Task& task);

  std::vector<Task> tasks_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_TESTLIB_H_
