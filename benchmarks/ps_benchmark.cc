// How the throughput of one ps grows with its cores. Each thread of the benchmark is a worker, and
// the process is confined to as many cores as there are workers.

#include <sched.h>

#include <memory>
#include <optional>

#include "absl/log/check.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "tensord/benchmarks/ps_job.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {
namespace {

// For this thread and those that it starts.
void UseCores(int count) {
  static const cpu_set_t available = [] {
    cpu_set_t cores;
    PCHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    return cores;
  }();
  cpu_set_t chosen = available;
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&chosen) > count; --core) CPU_CLR(core, &chosen);
  PCHECK(sched_setaffinity(0, sizeof chosen, &chosen) == 0);
}

// The first thread owns the job. The others use it only within the loop, whose start and end wait
// for all.
void Train(benchmark::State& state, const PsJob::Model& model, PsJob::Workers kind) {
  static PsJob* job = nullptr;
  std::unique_ptr<Server> ps;
  std::optional<PsJob> owned;
  UseCores(state.threads());
  if (state.thread_index() == 0) {
    ps = Server::Start("ps|localhost:0", "ps", 0).value();
    job = &owned.emplace(model, ps->target(), kind, state.threads());
  }
  for ([[maybe_unused]] const auto turn : state) job->Step(state.thread_index());
  state.SetItemsProcessed(state.iterations());
}

[[maybe_unused]] const bool is_registered = [] {
  absl::InitializeLog();
  TuneMallocForServing();
  for (const PsJob::Workers kind : {PsJob::Workers::kSessions, PsJob::Workers::kTasks}) {
    for (const PsJob::Model& model : PsJob::kModels) {
      const char* const suffix = kind == PsJob::Workers::kTasks ? "OverLinks" : "";
      benchmark::RegisterBenchmark(absl::StrCat(model.name, suffix), Train, model, kind)
          ->ThreadRange(1, 4 * AvailableCpus())
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tensord
