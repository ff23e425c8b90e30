// The share of a ps's CPU time that it spends under the locks which every step takes. By Amdahl's
// law, 1% allows a hundred cores. The exit status is 1 if the share is higher.
//
// The ps has a process of its own and serves its status page. Eight workers train on it over links.
// Then they take single steps in turn, which tells the locks that all of those steps take.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "tensord/benchmarks/lock_profile.h"
#include "tensord/benchmarks/ps_job.h"
#include "tensord/platform/memory.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_server_lib.h"
#include "tensord/runtime/rpc/linked_ops.h"

namespace tensord {
namespace {

constexpr int kNumWorkers = 8;
constexpr int kNumSingleSteps = 32;
constexpr int kStepsOfEachWorker = 300;
constexpr double kMaxPercent = 1;

// The two processes take turns: each waits for the other's message.
std::string Exchange(int socket, const std::string& message = "next") {
  PCHECK(write(socket, message.data(), message.size()) > 0);
  std::string answer(100, '\0');
  answer.resize(std::max<ssize_t>(0, read(socket, answer.data(), answer.size())));
  return answer;
}

// Returns whether the target is met.
bool Report(const PsJob::Model& model, double cpu_seconds) {
  constexpr double kNumSteps = kNumWorkers * kStepsOfEachWorker;
  std::vector<LockUse> locks = LockProfile();
  std::sort(locks.begin(), locks.end(),
            [](const LockUse& a, const LockUse& b) { return a.seconds_held > b.seconds_held; });
  absl::PrintF("%s: %.0f us of the ps's CPU time a step\n", model.name,
               cpu_seconds / kNumSteps * 1e6);
  double shared_percent = 0;
  bool has_shown_other = false;
  for (const LockUse& lock : locks) {
    const bool is_shared = lock.marks == (uint64_t{1} << kNumSingleSteps) - 1;
    const double percent = 100 * lock.seconds_held / cpu_seconds;
    if (is_shared) shared_percent += percent;
    if (!is_shared && std::exchange(has_shown_other, true)) continue;
    absl::PrintF("  %6.3f%%  %5.1f holds a step  %s%.70s\n", percent,
                 static_cast<double>(lock.num_holds) / kNumSteps,
                 is_shared ? "" : "(the busiest that is not shared) ", lock.place);
  }
  const bool is_met = shared_percent > 0 && shared_percent < kMaxPercent;
  absl::PrintF("  %6.3f%%  under shared locks: %s\n", shared_percent, is_met ? "met" : "MISSED");
  return is_met;
}

bool ServePs(const PsJob::Model& model, int socket) {
  GrpcServer::Options options;
  *options.server.mutable_cluster() = ParseClusterSpec("ps|localhost:0").value();
  options.server.set_job_name("ps");
  options.http_port = 0;
  GrpcServer ps(*LinkedOps().value(), options);
  CHECK_OK(ps.Start());
  Exchange(socket, ps.target());
  StartLockProfile();
  const std::clock_t start = std::clock();
  Exchange(socket);
  const double cpu_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  StopLockProfile();
  for (int step = 0; step < kNumSingleSteps; ++step) {
    MarkLocks(uint64_t{1} << step);
    Exchange(socket);
  }
  MarkLocks(0);
  Exchange(socket);
  return Report(model, cpu_seconds);
}

bool Train(const PsJob::Model& model, int socket) {
  std::string target(100, '\0');
  target.resize(std::max<ssize_t>(0, read(socket, target.data(), target.size())));
  PsJob job(model, target, PsJob::Workers::kTasks, kNumWorkers);
  for ([[maybe_unused]] const char* phase : {"warm-up", "measured"}) {
    std::vector<std::thread> threads(kNumWorkers);
    for (int worker = 0; worker < kNumWorkers; ++worker) {
      threads[worker] = std::thread([&job, worker] {
        for (int step = 0; step < kStepsOfEachWorker; ++step) job.Step(worker);
      });
    }
    for (std::thread& thread : threads) thread.join();
    Exchange(socket);
  }
  for (int step = 0; step < kNumSingleSteps; ++step) {
    job.Step(step % kNumWorkers);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // For what follows the reply.
    Exchange(socket);
  }
  return true;
}

// This process starts no thread, so it can fork.
pid_t Spawn(int own_socket, int other_socket, absl::FunctionRef<bool(int socket)> run) {
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child > 0) return child;
  close(other_socket);
  const bool has_succeeded = run(own_socket);
  std::fflush(stdout);
  _exit(has_succeeded ? 0 : 1);
}

bool Measure(const PsJob::Model& model) {
  int ends[2] = {};
  PCHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
  const pid_t children[] = {
      Spawn(ends[0], ends[1], [&](int socket) { return ServePs(model, socket); }),
      Spawn(ends[1], ends[0], [&](int socket) { return Train(model, socket); }),
  };
  for (const int end : ends) close(end);
  bool have_succeeded = true;
  for (const pid_t child : children) {
    int status = 0;
    have_succeeded &= waitpid(child, &status, 0) == child && status == 0;
  }
  return have_succeeded;
}

}  // namespace
}  // namespace tensord

int main() {
  absl::InitializeLog();
  tensord::TuneMallocForServing();
  bool is_met = true;
  for (const auto& model : tensord::PsJob::kModels) is_met &= tensord::Measure(model);
  return is_met ? 0 : 1;
}
