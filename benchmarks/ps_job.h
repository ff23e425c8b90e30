// Simulated workers that train embedding tables on one ps.
#ifndef TENSORD_BENCHMARKS_PS_JOB_H_
#define TENSORD_BENCHMARKS_PS_JOB_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"

namespace tensord {

// Thread-safe, with one thread for each worker.
class PsJob {
 public:
  // A step looks `batch` random rows up in each table, and updates them with Adagrad.
  struct Model {
    std::string_view name;
    int num_tables;
    int32_t rows;
    int32_t width;
    int batch;
  };
  static constexpr std::array kModels = {
      Model{"OneHotTable", 1, 1'000'000, 32, 4096},
      Model{"ManyTables", 26, 100'000, 16, 512},
      Model{"TinyTables", 200, 1000, 4, 8},
  };

  // A worker is a task in this process, or only a session on the ps, which runs its whole step.
  enum class Workers { kTasks, kSessions };

  PsJob(const Model& model, std::string ps_target, Workers kind, int num_workers);
  // Checks that no update was lost.
  ~PsJob();

  void Step(int worker);

 private:
  struct Worker {
    std::unique_ptr<Server> task;
    std::unique_ptr<GrpcSession> session;
    GrpcSession::Callable train = {};
  };

  Worker StartWorker(const tensorflow::GraphDef& graph, Workers kind, int index) const;

  const Model model_;
  const std::string ps_target_;
  const std::vector<Tensor> batches_;
  std::vector<Worker> workers_;
  std::atomic<int64_t> num_steps_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_BENCHMARKS_PS_JOB_H_
