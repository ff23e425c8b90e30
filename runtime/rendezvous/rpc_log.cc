#include "tensord/runtime/rendezvous/rpc_log.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace tensord {
namespace {

// Steps that run beside a traced one are logged too, and no one fetches them.
constexpr size_t kMaxSteps = 1024;

}  // namespace

void RpcLog::Record(StepId step, const Edge& edge, int64_t bytes, int64_t start_micros) {
  const int64_t micros = std::max<int64_t>(1, absl::ToUnixMicros(absl::Now()) - start_micros);
  tensorflow::NodeExecStats transfer;
  transfer.set_node_name(kTransferName);
  transfer.set_all_start_micros(start_micros);
  transfer.set_op_end_rel_micros(micros);
  transfer.set_all_end_rel_micros(micros);
  transfer.set_timeline_label(absl::StrFormat(
      "[%dB] [%.1fMb/s] %s from %s to %s", bytes, 8.0 * static_cast<double>(bytes) / micros,
      edge.tensor_name(), edge.send_device(), edge.recv_device()));
  auto& size = *transfer.add_output()->mutable_tensor_description();
  size.mutable_allocation_description()->set_requested_bytes(bytes);

  MutexLock lock(mu_);
  if (steps_.size() == kMaxSteps && !steps_.contains(step)) steps_.pop_front();
  auto& devices = *steps_[step].mutable_dev_stats();
  const auto known = absl::c_find_if(
      devices, [&](const auto& stats) { return stats.device() == edge.recv_device(); });
  tensorflow::DeviceStepStats& device = known != devices.end() ? *known : *devices.Add();
  device.set_device(edge.recv_device());
  *device.add_node_stats() = std::move(transfer);
}

tensorflow::LoggingResponse RpcLog::Serve(const tensorflow::LoggingRequest& request) {
  tensorflow::LoggingResponse response;
  MutexLock lock(mu_);
  if (request.enable_rpc_logging()) ++tracers_;
  if (request.disable_rpc_logging() && enabled()) --tracers_;
  for (const StepId step : request.fetch_step_id()) {
    if (auto logged = steps_.extract(step)) {
      tensorflow::LabeledStepStats& labeled = *response.add_step();
      labeled.set_step_id(step);
      *labeled.mutable_step_stats() = std::move(logged.mapped());
    }
  }
  if (request.clear()) steps_.clear();
  return response;
}

}  // namespace tensord
