#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_LIBRARY_SERVICES_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_LIBRARY_SERVICES_H_

#include <memory>
#include <vector>

#include "grpcpp/channel.h"
#include "grpcpp/server.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// Health and reflection, which gRPC's library serves if the process has enabled them. Their calls
// are passed on to a server of the library's that has no port. It starts with the first, so most
// tasks run none of the library's threads. Thread-safe.
class LibraryServices {
 public:
  LibraryServices();
  // The calls must have ended.
  ~LibraryServices();

  static bool Has(std::string_view path);
  void Serve(const std::shared_ptr<Http2ServerCall>& call);
  // From now on health checks give NOT_SERVING.
  void StartDraining();

 private:
  void Start() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void UpdateHealth() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Mutex mu_;
  std::vector<std::unique_ptr<grpc::Service>> listed_ ABSL_GUARDED_BY(mu_);
  std::unique_ptr<grpc::Server> server_ ABSL_GUARDED_BY(mu_);
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mu_);
  bool is_draining_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_LIBRARY_SERVICES_H_
