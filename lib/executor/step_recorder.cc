#include "tensord/lib/executor/step_recorder.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "tensord/lib/executor/edge_values.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {
namespace {

// A long loop's trace stops here, well short of what a response can hold.
constexpr size_t kMaxTimelineBytes = size_t{128} << 20;

// "sum = AddV2(x, y:1, ^init)"
std::string LabelOf(const Graph& graph, const Node& node) {
  std::string label = absl::StrCat(node.name(), " = ", node.op(), "(");
  const char* separator = "";
  for (const Output input : node.inputs) {
    absl::StrAppend(&label, std::exchange(separator, ", "), graph[input.node].name());
    if (input.index != 0) absl::StrAppend(&label, ":", input.index);
  }
  for (const NodeId control : node.controls) {
    absl::StrAppend(&label, std::exchange(separator, ", "), "^", graph[control].name());
  }
  return label + ")";
}

void Describe(const ValueType& value, tensorflow::TensorDescription& description) {
  description.set_dtype(ToProto(value.dtype));
  EncodeShape(value.shape, *description.mutable_shape());
  tensorflow::AllocationDescription& allocation = *description.mutable_allocation_description();
  allocation.set_requested_bytes(value.num_bytes());
  allocation.set_allocated_bytes(allocation.requested_bytes());
  allocation.set_allocator_name("cpu");
}

}  // namespace

Timeline::Timeline(tensorflow::StepStats& stats)
    : epoch_nanos_(absl::GetCurrentTimeNanos() - MonotonicNanos()), stats_(&stats) {}

bool Timeline::is_open() const {
  MutexLock lock(mu_);
  return stats_ != nullptr;
}

void Timeline::Add(const Device& device, tensorflow::NodeExecStats node) {
  const size_t bytes = node.ByteSizeLong();
  MutexLock lock(mu_);
  if (stats_ == nullptr) return;
  tensorflow::DeviceStepStats*& of_device = devices_[&device];
  if (of_device == nullptr) {
    of_device = stats_->add_dev_stats();
    of_device->set_device(device.name);
  }
  *of_device->add_node_stats() = std::move(node);
  recorded_bytes_ += bytes;
  if (recorded_bytes_ > kMaxTimelineBytes) stats_ = nullptr;
}

void Timeline::Close() {
  MutexLock lock(mu_);
  stats_ = nullptr;
}

absl::Status TimelineRecorder::NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                                            absl::Span<const Tensor> outputs) {
  const Node& source = graph_[node.id];
  if (source.kind == OpKind::kSend || source.kind == OpKind::kRecv || !timeline_->is_open()) {
    return absl::OkStatus();
  }
  tensorflow::NodeExecStats stats;
  stats.set_node_name(source.name());
  stats.set_timeline_label(LabelOf(graph_, source));
  stats.set_thread_id(timing.thread);
  const int64_t start = timeline_->UnixNanos(timing.start_nanos);
  const int64_t nanos = timing.end_nanos - timing.start_nanos;
  stats.set_all_start_nanos(start);
  stats.set_op_end_rel_nanos(nanos);
  stats.set_all_end_rel_nanos(nanos);
  stats.set_all_start_micros(start / 1000);
  stats.set_scheduled_micros(stats.all_start_micros());
  stats.set_op_end_rel_micros((start + nanos) / 1000 - start / 1000);
  stats.set_all_end_rel_micros(stats.op_end_rel_micros());
  for (int slot = 0; slot < static_cast<int>(outputs.size()); ++slot) {
    const std::optional<ValueType> value = PeekType(outputs[slot]);
    if (!value.has_value()) continue;
    tensorflow::NodeOutput& output = *stats.add_output();
    output.set_slot(slot);
    Describe(*value, *output.mutable_tensor_description());
  }
  timeline_->Add(*node.device, std::move(stats));
  return absl::OkStatus();
}

CostRecorder::CostRecorder(const Plan& plan, tensorflow::CostGraphDef& costs)
    : costs_(costs), first_id_(costs.node_size()) {
  for (const Plan::NodeInfo& info : plan.infos) {
    const Node& source = (*plan.graph)[info.id];
    tensorflow::CostGraphDef::Node& node = *costs.add_node();
    node.set_name(source.name());
    node.set_device(info.device->name);
    node.set_id(first_id_ + info.id);
    for (const Output input : source.inputs) {
      tensorflow::CostGraphDef::Node::InputInfo& edge = *node.add_input_info();
      edge.set_preceding_node(first_id_ + input.node);
      edge.set_preceding_port(input.index);
    }
    for (const NodeId control : source.controls) node.add_control_input(first_id_ + control);
    for (const EdgeType type : source.types.outputs) {
      tensorflow::CostGraphDef::Node::OutputInfo& output = *node.add_output_info();
      output.set_dtype(ToProto(type.dtype));
      output.set_alias_input_port(-1);
      EncodeShape(PartialShape(), *output.mutable_shape());
    }
  }
}

absl::Status CostRecorder::NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                                        absl::Span<const Tensor> outputs) {
  tensorflow::CostGraphDef::Node& cost = *costs_.mutable_node(first_id_ + node.id);
  cost.set_compute_cost(
      std::max(cost.compute_cost(), (timing.end_nanos - timing.start_nanos + 999) / 1000));
  for (int slot = 0; slot < cost.output_info_size(); ++slot) {
    const std::optional<ValueType> value = PeekType(outputs[slot]);
    tensorflow::CostGraphDef::Node::OutputInfo& output = *cost.mutable_output_info(slot);
    if (!value.has_value() || value->num_bytes() < output.size()) continue;
    output.set_size(value->num_bytes());
    output.clear_shape();
    EncodeShape(value->shape, *output.mutable_shape());
  }
  return absl::OkStatus();
}

}  // namespace tensord
