#include "tensord/runtime/master/step_recording.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"

namespace tensord {
namespace {

bool IsCostModelDue(const tensorflow::GraphOptions& options, int64_t run_number) {
  const int64_t period = options.build_cost_model();
  return period > 0 && run_number % period == options.build_cost_model_after() % period;
}

// Each task numbers its nodes from zero.
void AppendRenumbered(tensorflow::CostGraphDef& part, tensorflow::CostGraphDef& whole) {
  uint32_t first_id = 0;  // Unsigned, as a worker may send any numbers.
  for (const auto& node : whole.node()) first_id = std::max<uint32_t>(first_id, node.id() + 1U);
  const auto moved = [&](int32_t id) { return static_cast<int32_t>(id + first_id); };
  for (tensorflow::CostGraphDef::Node& node : *part.mutable_node()) {
    node.set_id(moved(node.id()));
    for (auto& input : *node.mutable_input_info()) {
      input.set_preceding_node(moved(input.preceding_node()));
    }
    for (int32_t& input : *node.mutable_control_input()) input = moved(input);
    *whole.add_node() = std::move(node);
  }
}

}  // namespace

StepRecording::StepRecording(const ClientGraph& graph, InFlight::Ticket ticket, StepId step,
                             int64_t run_number, const tensorflow::RunOptions& options)
    : graph_(graph),
      ticket_(std::move(ticket)),
      step_(step),
      client_traces_(options.trace_level() == tensorflow::RunOptions::FULL_TRACE),
      handler_(graph.profiler() != nullptr
                   ? graph.profiler()->publisher().HandlerFor(step, run_number, options)
                   : nullptr) {
  exec_opts_.set_record_timeline(client_traces_ || handler_);
  exec_opts_.set_record_costs(IsCostModelDue(graph.session().config.graph_options(), run_number));
  exec_opts_.set_record_partition_graphs(options.output_partition_graphs());
  exec_opts_.set_report_tensor_allocations_upon_oom(options.report_tensor_allocations_upon_oom());
}

void StepRecording::Start(Done done) {
  start_ = absl::Now();
  rpc_logs_on_ = client_traces_ || (handler_ && handler_->WantsTransfers());
  if (!rpc_logs_on_) return done(absl::OkStatus());
  tensorflow::LoggingRequest request;
  request.set_enable_rpc_logging(true);
  AskAll(request, [done = std::move(done)](Logs& /*empty*/) mutable { done(absl::OkStatus()); });
}

void StepRecording::Take(tensorflow::RunGraphResponse& response) {
  if (exec_opts_.record_timeline()) Merge(*response.mutable_step_stats());
  if (exec_opts_.record_costs()) {
    AppendRenumbered(*response.mutable_cost_graph(), *metadata_.mutable_cost_graph());
  }
  for (tensorflow::GraphDef& graph : *response.mutable_partition_graph()) {
    *metadata_.add_partition_graphs() = std::move(graph);
  }
}

void StepRecording::Finish(DoneWith<tensorflow::RunMetadata> done) {
  auto finish = [this, done = std::move(done)](Logs& logs) mutable {
    for (tensorflow::LoggingResponse& log : logs) {
      for (tensorflow::LabeledStepStats& step : *log.mutable_step()) {
        if (step.step_id() == step_) Merge(*step.mutable_step_stats());
      }
    }
    if (handler_) graph_.profiler()->Report(metadata_.step_stats(), start_, *handler_);
    if (!client_traces_) metadata_.clear_step_stats();
    done(std::move(metadata_));
  };
  if (!rpc_logs_on_) {
    Logs none;
    return finish(none);
  }
  StopRpcLogs();
  tensorflow::LoggingRequest request;
  request.add_fetch_step_id(step_);
  AskAll(request, std::move(finish));
}

void StepRecording::AskAll(const tensorflow::LoggingRequest& request,
                           absl::AnyInvocable<void(Logs&)> done) {
  CallOptions options;
  options.timeout = kCleanupTimeout;
  auto logs = std::make_shared<Logs>(graph_.partitions().size());
  const auto ask = [&](size_t index, Done answered) {
    graph_.partitions()[index]->task->worker->Logging(
        options, request, [logs, index, answered = std::move(answered)](auto response) mutable {
          if (response.ok()) (*logs)[index] = *std::move(response);
          answered(absl::OkStatus());
        });
  };
  ForEachAsync(logs->size(), ask,
               [logs, ticket = ticket_,
                done = std::move(done)](const absl::Status& /*ok*/) mutable { done(*logs); });
}

void StepRecording::StopRpcLogs() {
  if (!std::exchange(rpc_logs_on_, false)) return;
  tensorflow::LoggingRequest request;
  request.set_disable_rpc_logging(true);
  AskAll(request, [](Logs& /*empty*/) {});
}

void StepRecording::Merge(tensorflow::StepStats& stats) {
  auto& devices = *metadata_.mutable_step_stats()->mutable_dev_stats();
  for (tensorflow::DeviceStepStats& more : *stats.mutable_dev_stats()) {
    const auto known =
        absl::c_find_if(devices, [&](const auto& each) { return each.device() == more.device(); });
    if (known == devices.end()) {
      *devices.Add() = std::move(more);
    } else {
      known->MergeFrom(more);
    }
  }
}

}  // namespace tensord
