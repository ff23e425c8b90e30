#include "tensord/benchmarks/ps_job.h"

#include <random>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/graph_builder.h"

namespace tensord {
namespace {

using Model = PsJob::Model;
using Node = GraphBuilder::Node;

constexpr std::string_view kPs = "/job:ps";
// The workers take them in turn. A batch's rows have left the caches when it comes again.
constexpr int kNumBatches = 256;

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
tensorflow::GraphDef BuildGraph(const Model& model, PsJob::Workers kind) {
  GraphBuilder g;
  const std::string_view worker = kind == PsJob::Workers::kTasks ? "/job:worker" : kPs;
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

void AddJob(tensorflow::ConfigProto& config, std::string_view name, int index,
            std::string_view target) {
  tensorflow::JobDef& job = *config.mutable_cluster_def()->add_job();
  job.set_name(name);
  (*job.mutable_tasks())[index] = absl::StripPrefix(target, "grpc://");
}

}  // namespace

PsJob::PsJob(const Model& model, std::string ps_target, Workers kind, int num_workers)
    : model_(model), ps_target_(std::move(ps_target)), batches_(RandomBatches(model)) {
  const tensorflow::GraphDef graph = BuildGraph(model, kind);
  for (int i = 0; i < num_workers; ++i) workers_.push_back(StartWorker(graph, kind, i));
  CHECK_OK(workers_.front().session->Run({{}, {}, {"init"}}));
}

PsJob::~PsJob() {
  const auto count = workers_.front().session->Run({{}, {"count"}});
  CHECK_OK(count);
  CHECK_EQ(count->tensors.front().span<double>().front(),
           static_cast<double>(num_steps_ * model_.num_tables * model_.batch * model_.width));
}

void PsJob::Step(int worker) {
  const Tensor& ids = batches_[num_steps_++ % kNumBatches];
  CHECK_OK(workers_[worker].session->RunCallable(workers_[worker].train, {ids}));
}

PsJob::Worker PsJob::StartWorker(const tensorflow::GraphDef& graph, Workers kind, int index) const {
  Worker worker;
  tensorflow::ConfigProto config;
  if (kind == Workers::kTasks) {
    worker.task = Server::Start("worker|localhost:0", "worker", 0).value();
    AddJob(config, "ps", 0, ps_target_);
    AddJob(config, "worker", index, worker.task->target());
    config.mutable_experimental()->set_share_session_state_in_clusterspec_propagation(true);
  }
  const std::string& master = worker.task ? worker.task->target() : ps_target_;
  worker.session = GrpcSession::Create(master, graph, config).value();
  tensorflow::CallableOptions train;
  train.add_feed("ids");
  train.add_target("train");
  worker.train = worker.session->MakeCallable(train).value();
  return worker;
}

}  // namespace tensord
