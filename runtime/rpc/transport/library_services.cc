#include "tensord/runtime/rpc/transport/library_services.h"

#include <chrono>

#include "absl/strings/match.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_builder.h"
#include "tensord/protobuf/eager_service_methods.grpc.pb.h"
#include "tensord/protobuf/master_service.grpc.pb.h"
#include "tensord/protobuf/worker_service.grpc.pb.h"
#include "tensord/runtime/rpc/transport/forwarded_call.h"

namespace tensord {

LibraryServices::LibraryServices() = default;

LibraryServices::~LibraryServices() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

bool LibraryServices::Has(std::string_view path) { return absl::StartsWith(path, "/grpc."); }

void LibraryServices::Serve(const std::shared_ptr<Http2ServerCall>& call) {
  std::shared_ptr<grpc::Channel> channel;
  {
    MutexLock lock(mu_);
    if (!server_) Start();
    channel = channel_;
  }
  if (!channel) return call->Finish({grpc::StatusCode::INTERNAL, "gRPC did not start"});
  ForwardCall(call, std::move(channel));
}

void LibraryServices::Start() {
  // No call reaches these. Reflection lists the services that its server has.
  listed_.clear();
  listed_.push_back(std::make_unique<tensorflow::MasterService::Service>());
  listed_.push_back(std::make_unique<tensorflow::WorkerService::Service>());
  listed_.push_back(std::make_unique<tensorflow::eager::EagerService::Service>());
  grpc::ServerBuilder builder;
  for (const auto& service : listed_) builder.RegisterService(service.get());
  server_ = builder.BuildAndStart();
  if (!server_) return;
  channel_ = server_->InProcessChannel({});
  UpdateHealth();
}

void LibraryServices::StartDraining() {
  MutexLock lock(mu_);
  is_draining_ = true;
  if (server_) UpdateHealth();
}

void LibraryServices::UpdateHealth() {
  grpc::HealthCheckServiceInterface* const health = server_->GetHealthCheckService();
  if (is_draining_ && health != nullptr) health->Shutdown();
}

}  // namespace tensord
