#ifndef TENSORD_RUNTIME_CORE_WORKER_INTERFACE_H_
#define TENSORD_RUNTIME_CORE_WORKER_INTERFACE_H_

#include <cstdint>
#include <memory>

#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/core/tensor_link.h"

namespace tensord {

class EagerPeer;
class RestartingPeer;

// The methods of WorkerService whose signature is a TENSORD_METHOD.
#define TENSORD_PLAIN_WORKER_METHODS(METHOD) \
  METHOD(GetStatus)                          \
  METHOD(CreateWorkerSession)                \
  METHOD(DeleteWorkerSession)                \
  METHOD(RegisterGraph)                      \
  METHOD(DeregisterGraph)                    \
  METHOD(CleanupGraph)                       \
  METHOD(CleanupAll)                         \
  METHOD(Logging)                            \
  METHOD(GetStepSequence)                    \
  METHOD(CompleteGroup)                      \
  METHOD(CompleteInstance)

// What RecvTensor gives. A dead tensor has no value.
struct ReceivedTensor {
  Tensor value;
  int64_t sent_micros = 0;
};

// A task's worker, in this process or another. No call blocks. Thread-safe.
class WorkerInterface {
 public:
  virtual ~WorkerInterface() = default;

  TENSORD_PLAIN_WORKER_METHODS(TENSORD_VIRTUAL_METHOD)

  // The messages must last until `done` is called. Check the response's BodyStatus as well.
  virtual void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                        RunGraphResponseWrapper& response, Done done) = 0;

  virtual void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                          DoneWith<ReceivedTensor> done) = 0;

  // Waits a little for the task that has `device`, if another or none answers at its address.
  // `done` gets OK either way.
  virtual void AwaitDevice(Incarnation /*device*/, Done done) { done(absl::OkStatus()); }
  // Does the same, and then opens a link to the task if it is tensord.
  virtual void PrepareLink(Incarnation /*device*/, Done done) { done(absl::OkStatus()); }
  // Null if there is none now, so that RecvTensor must serve.
  virtual std::shared_ptr<TensorLink> FindLink(Incarnation /*device*/) { return nullptr; }

  // The EagerService of another task, or null. It lasts as long as this object.
  virtual EagerPeer* eager() { return nullptr; }
  // Likewise, if the task is known to leave its state to a successor, or may be such a one.
  virtual RestartingPeer* restarts() { return nullptr; }
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_WORKER_INTERFACE_H_
