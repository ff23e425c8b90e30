#ifndef TENSORD_RUNTIME_CORE_TENSOR_LINK_H_
#define TENSORD_RUNTIME_CORE_TENSOR_LINK_H_

#include <cstdint>
#include <utility>

#include "tensord/lib/framework/rendezvous.h"

namespace tensord {

// The version of link.proto, which GetStatus announces.
inline constexpr uint32_t kLinkVersion = 2;

// Names one tensor of a step.
struct TensorKey {
  EdgeId edge = 0;
  Context::Position position;

  friend bool operator==(const TensorKey& a, const TensorKey& b) {
    return a.edge == b.edge && a.position.frame == b.position.frame &&
           a.position.iteration == b.position.iteration;
  }
  template <typename H>
  friend H AbslHashValue(H hash, const TensorKey& key) {
    return H::combine(std::move(hash), key.edge, key.position.frame, key.position.iteration);
  }
};

// The receiving end of a stream on which another tensord task sends tensors in batches.
// Thread-safe.
class TensorLink {
 public:
  virtual ~TensorLink() = default;

  // Whether the task at the other end has the device of this incarnation.
  virtual bool Reaches(Incarnation device) const = 0;
  // Whether that task may go away, so that a receive ends with LeftForSuccessor.
  virtual bool may_leave() const { return false; }
  // Whether it would ask this task's successor for what it has not been given.
  virtual bool follows_departures() const { return false; }

  // Ends when the tensor comes, its sender's step fails, the link breaks or `Abandon` is called.
  // `sent_micros`, if not null, is set to the time at which the tensor left.
  virtual void Recv(StepId step, const TensorKey& key, int64_t* sent_micros,
                    DoneWith<Tensor> done) = 0;
  virtual void Abandon(StepId step, const absl::Status& why) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_TENSOR_LINK_H_
