// Fits y = 2 a - 3 b on two tasks that run inside this process. Exits with 1 if the fit is off.
#include <cmath>
#include <iostream>
#include <string_view>

#include "absl/strings/strip.h"
#include "tensord/lib/graph/graph_builder.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"

namespace {

using tensord::DataType;
using tensord::GraphBuilder;
using tensord::GrpcSession;
using tensord::Server;
using tensord::Tensor;

constexpr int kSteps = 200;
constexpr float kTolerance = 1e-3F;

// Least squares with momentum. The weights live on the ps, and the worker does the arithmetic.
absl::StatusOr<tensorflow::GraphDef> BuildModel() {
  GraphBuilder g;
  auto w = g.Op("VariableV2").Attr("dtype", DataType::kFloat).Attr("shape", tensord::Shape{2, 1});
  w.Named("w").On("/job:ps");
  g.Op("Assign", {w, g.Const(Tensor::Vector<float>({0, 0}).Reshaped({2, 1}))}).Named("init");

  auto x = g.Placeholder("x", DataType::kFloat);
  auto y = g.Placeholder("y", DataType::kFloat);
  auto error = g.Op("Sub", {g.Op("MatMul", {x, w}).On("/job:worker"), y}).On("/job:worker");
  auto gradient = g.Op("MatMul", {x, error}).Attr("transpose_a", true).On("/job:worker");
  auto momentum = g.Op("MovingAverage", {gradient}).Attr("decay", 0.5).On("/job:worker");
  g.Op("ApplyGradientDescent", {w, g.Const(0.1F), momentum}).Named("train");
  return g.Build();
}

// Tasks that pick their own ports learn of each other from the session's config.
void AddJob(tensorflow::ConfigProto& config, std::string_view name, const Server& task) {
  tensorflow::JobDef& job = *config.mutable_cluster_def()->add_job();
  job.set_name(name);
  (*job.mutable_tasks())[0] = absl::StripPrefix(task.target(), "grpc://");
}

absl::StatusOr<Tensor> Train() {
  ASSIGN_OR_RETURN(auto ps, Server::Start("ps|localhost:0", "ps", 0));
  ASSIGN_OR_RETURN(auto worker, Server::Start("worker|localhost:0", "worker", 0));
  tensorflow::ConfigProto config;
  AddJob(config, "ps", *ps);
  AddJob(config, "worker", *worker);

  ASSIGN_OR_RETURN(tensorflow::GraphDef graph, BuildModel());
  ASSIGN_OR_RETURN(auto session, GrpcSession::Create(worker->target(), graph, config));
  RETURN_IF_ERROR(session->Run({{}, {}, {"init"}}).status());

  GrpcSession::Step step;
  step.feeds = {{"x", Tensor::Vector<float>({1, 0, 0, 1, 1, 1}).Reshaped({3, 2})},
                {"y", Tensor::Vector<float>({2, -3, -1}).Reshaped({3, 1})}};
  step.targets = {"train"};
  for (int i = 0; i < kSteps; ++i) RETURN_IF_ERROR(session->Run(step).status());

  ASSIGN_OR_RETURN(auto outputs, session->Run({{}, {"w"}}));
  return outputs.tensors[0];  // The destructors close the session and stop the tasks.
}

}  // namespace

int main() {
  const absl::StatusOr<Tensor> weights = Train();
  if (!weights.ok()) {
    std::cerr << weights.status() << "\n";
    return 1;
  }
  const absl::Span<const float> w = weights->span<float>();
  std::cout << "w = " << w[0] << ", " << w[1] << "\n";
  return std::abs(w[0] - 2) < kTolerance && std::abs(w[1] + 3) < kTolerance ? 0 : 1;
}
