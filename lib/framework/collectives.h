#ifndef TENSORD_LIB_FRAMEWORK_COLLECTIVES_H_
#define TENSORD_LIB_FRAMEWORK_COLLECTIVES_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// One device's part in one execution of a collective op.
struct Collective {
  // The numbers are those of the wire.
  enum class Kind { kReduce = 0, kBroadcast = 1, kGather = 2 };
  enum class Merge { kAdd, kMul, kMin, kMax };

  Kind kind = Kind::kReduce;
  std::string node_name;
  int32_t group_key = 0;
  int32_t group_size = 0;  // Positive.
  int32_t instance_key = 0;

  // A reduction merges the inputs, and may then divide by the group's size.
  Merge merge = Merge::kAdd;
  bool divides = false;

  // Of every member's input: a plain type and a valid shape, with an axis to gather along.
  DataType dtype = DataType::kInvalid;
  Shape shape;
  Tensor input;  // Has no value where a broadcast is received.

  absl::Duration timeout = absl::InfiniteDuration();
};

// Runs the collective ops of one session's devices in this task. Thread-safe.
class Collectives {
 public:
  virtual ~Collectives() = default;

  // Waits for the rest of the group. The wait ends with an error when the step is cancelled, the
  // timeout passes, or another member fails. `context` must last until `done` is called.
  virtual void Run(const Context& context, Collective collective, DoneWith<Tensor> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_COLLECTIVES_H_
