#ifndef TENSORD_RUNTIME_CORE_MASTER_INTERFACE_H_
#define TENSORD_RUNTIME_CORE_MASTER_INTERFACE_H_

#include <vector>

#include "tensord/protobuf/master.pb.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"

namespace tensord {

// The methods of MasterService whose messages hold no tensors. Each is a TENSORD_METHOD.
#define TENSORD_PLAIN_MASTER_METHODS(METHOD) \
  METHOD(CreateSession)                      \
  METHOD(ExtendSession)                      \
  METHOD(PartialRunSetup)                    \
  METHOD(CloseSession)                       \
  METHOD(ListDevices)                        \
  METHOD(Reset)                              \
  METHOD(MakeCallable)                       \
  METHOD(ReleaseCallable)

struct StepOutputs {
  std::vector<Tensor> fetches;
  tensorflow::RunMetadata metadata;
};

// MasterService, as a transport or a client in the same process calls it. No call blocks.
// Thread-safe.
class MasterInterface {
 public:
  virtual ~MasterInterface() = default;

  TENSORD_PLAIN_MASTER_METHODS(TENSORD_VIRTUAL_METHOD)

  // The messages must last until `done` is called. Check the response's BodyStatus as well.
  virtual void RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
                       RunStepResponseWrapper& response, Done done) = 0;

  // `feeds` takes the place of those in the request.
  virtual void RunCallable(const CallOptions& options,
                           const tensorflow::RunCallableRequest& request, std::vector<Tensor> feeds,
                           DoneWith<StepOutputs> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_MASTER_INTERFACE_H_
