#ifndef TENSORD_LIB_KERNELS_DATA_PIPELINE_H_
#define TENSORD_LIB_KERNELS_DATA_PIPELINE_H_

#include <array>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/function_runtime.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// What the iterators under one root share. It outlives the step that made it, but keeps no session
// alive. Functions are compiled anew for it, so their random ops start over. Thread-safe.
class Pipeline {
 public:
  struct Settings {
    // For the ops that leave it to the options whether elements may overtake each other.
    bool deterministic = true;
    // What AUTOTUNE stands for.
    int parallelism = 1;
    // Whether a slow map without state may run in parallel unasked.
    bool parallelizes_maps = false;
    // Whether the root is prefetched unasked.
    bool adds_prefetch = false;
    // TensorFlow joins these pairs of ops, which shows: a batch in which the map failed is read to
    // its end, and no order is drawn for the epoch after the last.
    bool fuses_map_and_batch = false;
    bool fuses_shuffle_and_repeat = false;
    // Whether reading ahead can be seen from outside, as when a function dequeues.
    bool has_side_effects = false;
  };

  // The step of `context` has functions.
  Pipeline(const Context& context, Settings settings);

  const Settings& settings() const { return settings_; }
  const Device& device() const { return device_; }
  ThreadPool& pool() const { return *step_.pool; }
  const OpRegistry& ops() const { return step_.functions->ops(); }

  // For running kernels and functions. It has no resources.
  StepContext Step(Cancellation cancellation) const;
  // The runtime for `function`, which `library` holds. It lasts as long as this object.
  FunctionRuntime& RuntimeFor(const tensorflow::FunctionDef& function,
                              const FunctionLibrary& library) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  const Settings settings_;
  const Device device_;
  const std::shared_ptr<FunctionRuntime> no_functions_;
  const StepContext step_;

  Mutex mu_;
  absl::flat_hash_map<const tensorflow::FunctionDef*, std::shared_ptr<FunctionRuntime>> runtimes_
      ABSL_GUARDED_BY(mu_);
};

class Dataset;

// The key of each global shuffle in a pipeline, for one pass.
using ShuffleKeys = absl::flat_hash_map<const Dataset*, std::array<uint32_t, 3>>;

// One thread's way into a pipeline.
struct IteratorContext {
  Pipeline& pipeline;
  // The step's, or that of the background work. Every wait ends with it.
  Cancellation cancellation;
  // How many iterators the call has passed through, on any thread.
  int depth = 0;
  // Set in the calls of Dataset::At that a global shuffle makes.
  const ShuffleKeys* shuffle_keys = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_PIPELINE_H_
