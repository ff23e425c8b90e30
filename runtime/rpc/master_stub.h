#ifndef TENSORD_RUNTIME_RPC_MASTER_STUB_H_
#define TENSORD_RUNTIME_RPC_MASTER_STUB_H_

#include <memory>
#include <string>

#include "absl/types/span.h"
#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/rpc/client_channel.h"

namespace tensord {

// Blocking calls to the master at one address. A call goes straight to a LocalMaster if there is
// one at that moment, and otherwise through gRPC. It ends in the same ways on both routes.
// Thread-safe.
class MasterStub {
 public:
  // `timeout` is for the calls that have none of their own.
  MasterStub(std::string address, absl::Duration timeout,
             std::shared_ptr<TlsContext> tls = nullptr);
  MasterStub(const MasterStub&) = delete;
  MasterStub& operator=(const MasterStub&) = delete;

  // With the stub's timeout, unless `timeout_ms` is positive. Use each for one call.
  CallOptions Options(int64_t timeout_ms = 0) const;
  CallOptions OptionsToWaitForMaster() const;

#define TENSORD_DECLARE(Name)                                                 \
  absl::StatusOr<tensorflow::Name##Response> Name(const CallOptions& options, \
                                                  tensorflow::Name##Request request) const;
  TENSORD_PLAIN_MASTER_METHODS(TENSORD_DECLARE)
#undef TENSORD_DECLARE

  // Check the response's BodyStatus as well.
  absl::StatusOr<RunStepResponseWrapper> RunStep(const CallOptions& options,
                                                 RunStepRequestWrapper request) const;
  absl::StatusOr<StepOutputs> RunCallable(const CallOptions& options,
                                          tensorflow::RunCallableRequest request,
                                          absl::Span<const Tensor> feeds) const;

  // Ends the calls under way, and all later ones.
  void Abandon(const absl::Status& why) const { channel_.abandoned().Cancel(why); }

 private:
  const std::string address_;
  const absl::Duration timeout_;
  const ClientChannel channel_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_MASTER_STUB_H_
