#include "tensord/runtime/restart/in_parallel.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/exception_status.h"

namespace tensord {

absl::Status ForEachInParallel(size_t count, int num_threads,
                               absl::FunctionRef<absl::Status(int thread, size_t index)> work) {
  std::vector<absl::Status> outcomes(std::clamp<size_t>(count, 1, num_threads));
  std::atomic<size_t> next = 0;
  const auto serve = [&](int thread) {
    for (size_t index = next++; index < count; index = next++) {
      outcomes[thread] = CatchExceptions([&] { return work(thread, index); });
      if (!outcomes[thread].ok()) next = count;
    }
  };
  BlockingThreads helpers(num_threads);
  for (int thread = 1; thread < outcomes.size(); ++thread) {
    helpers.Schedule([&serve, thread] { serve(thread); });
  }
  serve(0);
  helpers.Drain();
  for (const absl::Status& outcome : outcomes) RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

}  // namespace tensord
