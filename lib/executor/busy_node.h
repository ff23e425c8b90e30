#ifndef TENSORD_LIB_EXECUTOR_BUSY_NODE_H_
#define TENSORD_LIB_EXECUTOR_BUSY_NODE_H_

#include <cstdint>
#include <string>

namespace tensord {

// A node that has started and not ended, in the words of the program that made it.
struct BusyNode {
  // Those that explain a wait best come first.
  enum class State : uint8_t {
    kBlockedOnResource,  // `subject` is the queue, accumulator or the like; `source` is its op.
    kBlocked,            // On a file, a collective or a function that it has called.
    kComputing,
    kAwaitingTensor,  // `subject` is the tensor; `source` is the task that is to send it.
    kAwaitingFeed,    // `subject` is the tensor.
  };

  State state = State::kBlocked;
  std::string name;
  std::string op;
  std::string subject;
  std::string source;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_BUSY_NODE_H_
