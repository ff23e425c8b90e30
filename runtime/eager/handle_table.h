#ifndef TENSORD_RUNTIME_EAGER_HANDLE_TABLE_H_
#define TENSORD_RUNTIME_EAGER_HANDLE_TABLE_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

// The client's name for one output of one operation, which is unique in the cluster.
struct HandleId {
  int64_t op = 0;
  int32_t output = 0;

  friend bool operator==(HandleId a, HandleId b) { return a.op == b.op && a.output == b.output; }
  template <typename H>
  friend H AbslHashValue(H hash, HandleId id) {
    return H::combine(std::move(hash), id.op, id.output);
  }
};

// The id of an operation whose outputs go back to the caller, and so get no handles.
inline constexpr int64_t kNoOperationId = -1;

// The tensors that a task holds for one client, until it releases them. Thread-safe.
class HandleTable {
 public:
  using Clock = std::chrono::steady_clock;

  // These are stored, with a task's state.
  enum class Kind {
    kOwn = 0,
    kPacked = 1,  // A vector of the resource handles of a variable's replicas.
    kMirror = 2,  // A copy of a resource handle that another task holds.
  };
  struct Entry {
    Tensor value;
    Kind kind = Kind::kOwn;
    // For an operation's result, when it was made, until it is first found.
    std::optional<Clock::time_point> unread_since;
  };

  // As in stock, an id that is in use keeps its value.
  void Add(HandleId id, Entry entry);
  std::optional<Entry> Find(HandleId id);
  absl::Status Release(HandleId id);
  // Sorted by id.
  std::vector<std::pair<HandleId, Entry>> List() const;

  bool HasUnreadResultMadeAfter(Clock::time_point time) const;

  // Their tasks may have restarted. They are then not found, but can still be released.
  void ForgetMirrors();

  // The error for an id that this task should have and has not. Clients match its text.
  static absl::Status Missing(HandleId id);

 private:
  mutable Mutex mu_;
  absl::flat_hash_map<HandleId, Entry> entries_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_HANDLE_TABLE_H_
