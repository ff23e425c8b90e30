#include "tensord/runtime/rpc/grpc_session.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "tensord/protobuf/master.pb.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/net/tls_context.h"
#include "tensord/runtime/rpc/master_stub.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr absl::Duration kLongestClose = absl::Minutes(1);

absl::StatusOr<std::unique_ptr<MasterStub>> Dial(std::string_view target,
                                                 const tf::ConfigProto& config,
                                                 const TlsOptions* tls) {
  std::string_view address = target;
  if (!absl::ConsumePrefix(&address, "grpc://") || !PortOf(address).ok()) {
    return InvalidArgument("Want a target as grpc://host:port, got '", absl::CEscape(target), "'");
  }
  absl::StatusOr<std::shared_ptr<TlsContext>> context = nullptr;
  if (tls != nullptr) context = TlsContext::Create({tls->cert, tls->key, tls->ca});
  RETURN_IF_ERROR(WithPrefix("TLS ", context.status()));
  const int64_t timeout_ms = config.operation_timeout_in_ms();
  return std::make_unique<MasterStub>(
      std::string(address),
      timeout_ms > 0 ? absl::Milliseconds(timeout_ms) : absl::InfiniteDuration(), *context);
}

absl::Status ResetMaster(std::string_view target, absl::Span<const std::string> containers,
                         const tf::ConfigProto& config, const TlsOptions* tls) {
  ASSIGN_OR_RETURN(const std::unique_ptr<MasterStub> master, Dial(target, config, tls));
  tf::ResetRequest request;
  request.mutable_container()->Assign(containers.begin(), containers.end());
  *request.mutable_device_filters() = config.device_filters();
  return master->Reset(master->OptionsToWaitForMaster(), std::move(request)).status();
}

absl::Status Describe(const GrpcSession::Step& step, RunStepRequestWrapper& request) {
  for (const auto& [name, value] : step.feeds) {
    if (!value.has_value()) return InvalidArgument("The feed ", name, " has no value");
    RETURN_IF_ERROR(request.AddTensor(name, value));
  }
  tf::RunStepRequest& fields = request.mutable_fields();
  absl::flat_hash_set<std::string_view> fetched;
  for (const std::string& fetch : step.fetches) {
    if (fetched.insert(fetch).second) fields.add_fetch(fetch);
  }
  fields.mutable_target()->Assign(step.targets.begin(), step.targets.end());
  *fields.mutable_options() = step.options;
  return absl::OkStatus();
}

// A master answers in any order, and once for a repeated fetch.
absl::StatusOr<std::vector<Tensor>> InOrderOf(const std::vector<std::string>& fetches,
                                              const RunStepResponseWrapper& response) {
  absl::flat_hash_map<std::string_view, Tensor> by_name;
  for (int i = 0; i < response.num_tensors(); ++i) {
    ASSIGN_OR_RETURN(by_name[response.tensor_name(i)], response.tensor(i));
  }
  std::vector<Tensor> tensors;
  tensors.reserve(fetches.size());
  for (const std::string& fetch : fetches) {
    const auto found = by_name.find(fetch);
    if (found == by_name.end()) return Internal("The master returned no value for ", fetch);
    tensors.push_back(found->second);
  }
  return tensors;
}

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcSession>> GrpcSession::Create(std::string_view target,
                                                                 tf::GraphDef graph,
                                                                 const tf::ConfigProto& config) {
  return Open(target, std::move(graph), config, nullptr);
}

absl::StatusOr<std::unique_ptr<GrpcSession>> GrpcSession::Create(std::string_view target,
                                                                 tf::GraphDef graph,
                                                                 const tf::ConfigProto& config,
                                                                 const TlsOptions& tls) {
  return Open(target, std::move(graph), config, &tls);
}

absl::StatusOr<std::unique_ptr<GrpcSession>> GrpcSession::Open(std::string_view target,
                                                               tf::GraphDef graph,
                                                               const tf::ConfigProto& config,
                                                               const TlsOptions* tls) {
  ASSIGN_OR_RETURN(std::unique_ptr<MasterStub> master, Dial(target, config, tls));
  tf::CreateSessionRequest request;
  *request.mutable_graph_def() = std::move(graph);
  *request.mutable_config() = config;
  request.set_target(target);
  ASSIGN_OR_RETURN(const auto response,
                   master->CreateSession(master->OptionsToWaitForMaster(), std::move(request)));
  return absl::WrapUnique(
      new GrpcSession(std::move(master), response.session_handle(), response.graph_version()));
}

absl::Status GrpcSession::Reset(std::string_view target, absl::Span<const std::string> containers,
                                const tf::ConfigProto& config) {
  return ResetMaster(target, containers, config, nullptr);
}

absl::Status GrpcSession::Reset(std::string_view target, absl::Span<const std::string> containers,
                                const tf::ConfigProto& config, const TlsOptions& tls) {
  return ResetMaster(target, containers, config, &tls);
}

GrpcSession::GrpcSession(std::unique_ptr<MasterStub> master, std::string handle,
                         int64_t graph_version)
    : master_(std::move(master)), handle_(std::move(handle)), graph_version_(graph_version) {}

GrpcSession::~GrpcSession() {
  const absl::Status status = Close();
  // ABORTED means that the master has dropped it already.
  LOG_IF(WARNING, !status.ok() && !absl::IsAborted(status))
      << "Cannot close the session " << handle_ << ": " << status.message();
}

template <typename Request>
absl::StatusOr<Request> GrpcSession::NewRequest() {
  Request request;
  request.set_session_handle(handle_);
  MutexLock lock(mu_);
  if (closed_) return FailedPrecondition("Session is closed.");
  return request;
}

absl::Status GrpcSession::Extend(tf::GraphDef graph) {
  MutexLock lock(extend_mu_);
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::ExtendSessionRequest>());
  *request.mutable_graph_def() = std::move(graph);
  request.set_current_graph_version(graph_version_);
  ASSIGN_OR_RETURN(const auto response,
                   master_->ExtendSession(master_->Options(), std::move(request)));
  graph_version_ = response.new_graph_version();
  return absl::OkStatus();
}

absl::StatusOr<GrpcSession::Outputs> GrpcSession::Run(const Step& step) {
  return RunStep(step, "");
}

absl::StatusOr<std::string> GrpcSession::PartialRunSetup(const PartialRunSpec& spec) {
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::PartialRunSetupRequest>());
  request.mutable_feed()->Assign(spec.feeds.begin(), spec.feeds.end());
  request.mutable_fetch()->Assign(spec.fetches.begin(), spec.fetches.end());
  request.mutable_target()->Assign(spec.targets.begin(), spec.targets.end());
  request.set_request_id(NewRequestId());
  ASSIGN_OR_RETURN(const auto response,
                   master_->PartialRunSetup(master_->Options(), std::move(request)));
  return response.partial_run_handle();
}

absl::StatusOr<GrpcSession::Outputs> GrpcSession::PartialRun(std::string_view partial_run,
                                                             const Step& part) {
  // The master would run it as a whole step.
  if (partial_run.empty()) return InvalidArgument("Want a handle from PartialRunSetup, got none");
  return RunStep(part, partial_run);
}

absl::StatusOr<GrpcSession::Outputs> GrpcSession::RunStep(const Step& step,
                                                          std::string_view partial_run) {
  RunStepRequestWrapper request;
  tf::RunStepRequest& fields = request.mutable_fields();
  ASSIGN_OR_RETURN(fields, NewRequest<tf::RunStepRequest>());
  RETURN_IF_ERROR(Describe(step, request));
  fields.set_partial_run_handle(partial_run);
  fields.set_store_errors_in_response_body(true);
  fields.set_request_id(NewRequestId());
  ASSIGN_OR_RETURN(auto response, master_->RunStep(master_->Options(step.options.timeout_in_ms()),
                                                   std::move(request)));
  RETURN_IF_ERROR(BodyStatus(response.fields()));
  Outputs outputs;
  ASSIGN_OR_RETURN(outputs.tensors, InOrderOf(step.fetches, response));
  outputs.metadata = std::move(*response.mutable_fields().mutable_metadata());
  return outputs;
}

absl::StatusOr<GrpcSession::Callable> GrpcSession::MakeCallable(
    const tf::CallableOptions& options) {
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::MakeCallableRequest>());
  *request.mutable_options() = options;
  request.set_request_id(NewRequestId());
  ASSIGN_OR_RETURN(const auto response,
                   master_->MakeCallable(master_->Options(), std::move(request)));
  const Callable callable{response.handle()};
  MutexLock lock(mu_);
  callables_[callable] = {options.feed_size(), options.run_options().timeout_in_ms()};
  return callable;
}

absl::StatusOr<GrpcSession::Outputs> GrpcSession::RunCallable(Callable callable,
                                                              absl::Span<const Tensor> feeds) {
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::RunCallableRequest>());
  CallableLimits limits;
  {
    MutexLock lock(mu_);
    const auto found = callables_.find(callable);
    if (found == callables_.end()) {
      return InvalidArgument("No such callable handle: ", static_cast<int64_t>(callable),
                             ". It was released, or is another session's.");
    }
    limits = found->second;
  }
  if (feeds.size() != limits.num_feeds) {
    return InvalidArgument("The callable takes ", limits.num_feeds, " feeds, but was given ",
                           feeds.size());
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (!feeds[i].has_value()) return InvalidArgument("Feed ", i, " has no value");
  }
  request.set_handle(static_cast<int64_t>(callable));
  request.set_request_id(NewRequestId());
  ASSIGN_OR_RETURN(StepOutputs outputs, master_->RunCallable(master_->Options(limits.timeout_ms),
                                                             std::move(request), feeds));
  return Outputs{std::move(outputs.fetches), std::move(outputs.metadata)};
}

absl::Status GrpcSession::ReleaseCallable(Callable callable) {
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::ReleaseCallableRequest>());
  {
    MutexLock lock(mu_);
    callables_.erase(callable);
  }
  request.set_handle(static_cast<int64_t>(callable));
  return master_->ReleaseCallable(master_->Options(), std::move(request)).status();
}

absl::StatusOr<std::vector<tf::DeviceAttributes>> GrpcSession::ListDevices() {
  ASSIGN_OR_RETURN(auto request, NewRequest<tf::ListDevicesRequest>());
  ASSIGN_OR_RETURN(const auto response,
                   master_->ListDevices(master_->Options(), std::move(request)));
  std::vector devices(response.local_device().begin(), response.local_device().end());
  devices.insert(devices.end(), response.remote_device().begin(), response.remote_device().end());
  return devices;
}

absl::Status GrpcSession::Close() {
  {
    MutexLock lock(mu_);
    if (std::exchange(closed_, true)) return absl::OkStatus();
  }
  tf::CloseSessionRequest request;
  request.set_session_handle(handle_);
  CallOptions options = master_->Options();
  options.timeout = std::min(options.timeout, kLongestClose);
  absl::Status status = master_->CloseSession(options, std::move(request)).status();
  if (!status.ok()) master_->Abandon(Cancelled("The session was closed: ", status.message()));
  return status;
}

}  // namespace tensord
