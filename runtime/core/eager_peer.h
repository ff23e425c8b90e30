#ifndef TENSORD_RUNTIME_CORE_EAGER_PEER_H_
#define TENSORD_RUNTIME_CORE_EAGER_PEER_H_

#include <cstdint>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/core/call_options.h"

namespace tensord {

// What a task's EagerService does for other tasks, in this process or another. Thread-safe.
class EagerPeer {
 public:
  using Handles = google::protobuf::RepeatedPtrField<tensorflow::eager::RemoteTensorHandle>;

  virtual ~EagerPeer() = default;

  // Gives one tensor for each handle, which the task holds for that context.
  virtual void FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                            DoneWith<std::vector<Tensor>> done) = 0;

  // Whether it has the method RunComponentFunction, which TensorFlow 1 lacks.
  virtual void HasComponentFunctions(const CallOptions& /*options*/, DoneWith<bool> done) {
    done(true);
  }
};

// The device whose task holds a handle's value. Empty if the handle does not say.
inline const std::string& HomeOf(const tensorflow::eager::RemoteTensorHandle& handle) {
  return handle.op_device().empty() ? handle.device() : handle.op_device();
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_EAGER_PEER_H_
