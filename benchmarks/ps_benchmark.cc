// How the throughput of one ps grows with its cores. Each thread of the benchmark is a worker, and
// the process is confined to as many cores as there are workers.

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "benchmark/benchmark.h"
#include "tensord/lib/graph/graph_builder.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"

namespace tensord {
namespace {

using Node = GraphBuilder::Node;

constexpr std::string_view kPs = "/job:ps";
// The workers take them in turn. A batch's rows have left the caches when it comes again.
constexpr int kNumBatches = 256;

// A step looks `batch` random rows up in each table, and updates them with Adagrad.
struct Model {
  int num_tables;
  int32_t rows;
  int32_t width;
  int batch;
  // Otherwise the ps runs the whole step, and the cores are all its own.
  bool has_worker_tasks;
};

Node ZeroVariable(GraphBuilder& g, const Model& model, const std::string& name,
                  std::vector<Node>& initializers) {
  const Node handle = g.Op("VarHandleOp")
                          .Attr("dtype", DataType::kFloat)
                          .Attr("shape", Shape{model.rows, model.width})
                          .Attr("shared_name", name)
                          .On(kPs);
  const Node shape = g.Const(Tensor::Vector<int32_t>({model.rows, model.width}));
  const Node zeros = g.Op("Fill", {shape, g.Const(0.0F)}).On(kPs);
  initializers.push_back(g.Op("AssignVariableOp", {handle, zeros}));
  return handle;
}

// Every gradient is one, so the accumulators count the updates.
tensorflow::GraphDef BuildGraph(const Model& model) {
  GraphBuilder g;
  const std::string_view worker = model.has_worker_tasks ? "/job:worker" : kPs;
  const Node fed = g.Placeholder("ids", DataType::kInt32).On(worker);
  const Node ids = g.Op("Unpack", {fed}).Attr("num", model.num_tables).On(worker);
  const Node rate = g.Const(0.1F).On(kPs);
  std::vector<Node> initializers;
  std::vector<Node> updates;
  std::vector<Node> counts;
  for (int i = 0; i < model.num_tables; ++i) {
    const Node table = ZeroVariable(g, model, absl::StrCat("table", i), initializers);
    const Node slot = ZeroVariable(g, model, absl::StrCat("slot", i), initializers);
    const Node rows =
        g.Op("ResourceGather", {table, ids.output(i)}).Attr("dtype", DataType::kFloat);
    const Node gradient = g.Op("OnesLike", {rows}).On(worker);
    updates.push_back(
        g.Op("ResourceSparseApplyAdagrad", {table, slot, rate, gradient, ids.output(i)}));
    const Node value = g.Op("ReadVariableOp", {slot}).Attr("dtype", DataType::kFloat);
    const Node exact = g.Op("Cast", {value}).Attr("DstT", DataType::kDouble).On(kPs);
    counts.push_back(g.Op("Sum", {exact, g.Const(Tensor::Vector<int32_t>({0, 1}))}).On(kPs));
  }
  g.Op("NoOp").After(initializers).Named("init").On(kPs);
  g.Op("NoOp").After(updates).Named("train").On(worker);
  g.Op("AddN", counts).Named("count").On(kPs);
  return g.Build().value();
}

std::vector<Tensor> RandomBatches(const Model& model) {
  std::mt19937 random(1);
  std::vector<Tensor> batches(kNumBatches);
  for (Tensor& ids : batches) {
    ids = Tensor::Allocate(DataType::kInt32, {model.num_tables, model.batch}).value();
    for (int32_t& id : ids.mutable_span<int32_t>())
      id = static_cast<int32_t>(random() % model.rows);
  }
  return batches;
}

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

void AddJob(tensorflow::ConfigProto& config, std::string_view name, int index, const Server& task) {
  tensorflow::JobDef& job = *config.mutable_cluster_def()->add_job();
  job.set_name(name);
  (*job.mutable_tasks())[index] = absl::StripPrefix(task.target(), "grpc://");
}

class Job {
 public:
  Job(const Model& model, int num_workers)
      : model_(model), ps_(Server::Start("ps|localhost:0", "ps", 0).value()) {
    const tensorflow::GraphDef graph = BuildGraph(model);
    for (int i = 0; i < num_workers; ++i) workers_.push_back(StartWorker(graph, i));
    CHECK_OK(workers_.front().session->Run({{}, {}, {"init"}}));
  }

  // No update may have been lost.
  ~Job() {
    const auto count = workers_.front().session->Run({{}, {"count"}});
    CHECK_OK(count);
    CHECK_EQ(count->tensors.front().span<double>().front(),
             static_cast<double>(num_steps_ * model_.num_tables * model_.batch * model_.width));
  }

  void Step(int index) {
    Worker& worker = workers_[index];
    const Tensor& ids = batches_[num_steps_++ % kNumBatches];
    CHECK_OK(worker.session->RunCallable(worker.train, {ids}));
  }

 private:
  struct Worker {
    std::unique_ptr<Server> task;
    std::unique_ptr<GrpcSession> session;
    GrpcSession::Callable train = {};
  };

  Worker StartWorker(const tensorflow::GraphDef& graph, int index) const {
    Worker worker;
    tensorflow::ConfigProto config;
    if (model_.has_worker_tasks) {
      worker.task = Server::Start("worker|localhost:0", "worker", 0).value();
      AddJob(config, "ps", 0, *ps_);
      AddJob(config, "worker", index, *worker.task);
      config.mutable_experimental()->set_share_session_state_in_clusterspec_propagation(true);
    }
    const Server& master = worker.task ? *worker.task : *ps_;
    worker.session = GrpcSession::Create(master.target(), graph, config).value();
    tensorflow::CallableOptions train;
    train.add_feed("ids");
    train.add_target("train");
    worker.train = worker.session->MakeCallable(train).value();
    return worker;
  }

  const Model model_;
  const std::vector<Tensor> batches_ = RandomBatches(model_);
  const std::unique_ptr<Server> ps_;
  std::vector<Worker> workers_;
  std::atomic<int64_t> num_steps_ = 0;
};

// The first thread owns the job. The others use it only within the loop, whose start and end wait
// for all.
void Train(benchmark::State& state, const Model& model) {
  static Job* job = nullptr;
  std::unique_ptr<Job> owned;
  UseCores(state.threads());
  if (state.thread_index() == 0) {
    owned = std::make_unique<Job>(model, state.threads());
    job = owned.get();
  }
  for ([[maybe_unused]] const auto turn : state) job->Step(state.thread_index());
  state.SetItemsProcessed(state.iterations());
}

[[maybe_unused]] const bool is_registered = [] {
  absl::InitializeLog();
  TuneMallocForServing();
  for (const bool has_worker_tasks : {false, true}) {
    for (const auto& [name, model] : {
             std::pair("OneHotTable", Model{1, 1'000'000, 32, 4096, has_worker_tasks}),
             std::pair("ManyTables", Model{26, 100'000, 16, 512, has_worker_tasks}),
             std::pair("TinyTables", Model{200, 1000, 4, 8, has_worker_tasks}),
         }) {
      benchmark::RegisterBenchmark(absl::StrCat(name, has_worker_tasks ? "OverLinks" : ""), Train,
                                   model)
          ->ThreadRange(1, 4 * AvailableCpus())
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tensord
