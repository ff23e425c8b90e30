// tf.data: a Dataset describes a sequence, and an Iterator is one pass over it. dataset_op.h shows
// a whole op.
#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/lib/kernels/data/iterator_state.h"
#include "tensord/lib/kernels/data/pipeline.h"
#include "tensord/platform/status.h"

namespace tensord {

// Iterators are synchronous. They are called by one thread at a time, and destroyed, on threads
// that may block, as on files or on functions.
class Iterator {
 public:
  virtual ~Iterator() = default;

  // Fills the empty `element`, or returns false at the end, after which it is not called again.
  // After an error it may be, and should then go on past what failed.
  virtual absl::StatusOr<bool> Next(IteratorContext& context, Element& element) = 0;

  // Whether Next would give an element or an error at once, so that any thread may call it.
  virtual bool IsReady() { return false; }

  // Saves the position, or restores it into an iterator that has just been made.
  virtual void Checkpoint(IteratorContext& context, IteratorState& state) = 0;
};

class Dataset;
using DatasetPtr = std::shared_ptr<const Dataset>;

// For a size or a degree of parallelism that the user leaves to the runtime.
inline constexpr int64_t kAutotune = -1;

// It remembers the node and the inputs that made it. So any dataset can be written as a graph, or
// made again from other inputs. Thread-safe.
class Dataset {
 public:
  // Cardinalities.
  static constexpr int64_t kInfinite = -1;
  static constexpr int64_t kUnknown = -2;
  // Datasets and iterators nest no deeper, which keeps the recursion through them safe.
  static constexpr int kMaxDepth = 4096;

  // What all the datasets of one node share.
  struct Kind {
    tensorflow::NodeDef node;  // Without inputs.
    std::vector<DataType> types;
    std::vector<PartialShape> shapes;
  };

  struct Definition {
    std::shared_ptr<const Kind> kind;
    std::vector<Tensor> inputs;
    std::vector<DatasetPtr> sources;         // The inputs that it reads from, which come first.
    std::optional<FunctionLibrary> library;  // If the node names functions.
    int depth = 1;
  };

  explicit Dataset(Definition definition) : definition_(std::move(definition)) {}
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  virtual ~Dataset() = default;

  // Does not block, so leave anything that can fail to Next. The dataset outlives the iterator.
  virtual std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const = 0;

  // Random access: fills the empty `element` with the one at `index`. Blocks, and any number of
  // threads may call it. OUT_OF_RANGE if there is none, and by default UNIMPLEMENTED.
  virtual absl::Status At(IteratorContext& context, int64_t index, Element& element) const;

  const Definition& definition() const { return definition_; }
  const std::string& op() const { return definition_.kind->node.op(); }
  const std::vector<DataType>& types() const { return definition_.kind->types; }
  const std::vector<PartialShape>& shapes() const { return definition_.kind->shapes; }
  const std::vector<DatasetPtr>& sources() const { return definition_.sources; }
  // The first of the sources.
  const DatasetPtr& source() const { return definition_.sources.front(); }

  // The number of elements, or kInfinite or kUnknown.
  int64_t cardinality() const { return cardinality_; }

  // The node that makes it from `definition().inputs`.
  virtual tensorflow::NodeDef ExportNode() const { return definition_.kind->node; }

  // Saves or restores what it keeps from one iterator to the next, as a shuffle does its seeds.
  virtual void Checkpoint(IteratorState& /*state*/) const {}
  // All that its task's successor needs of it besides its graph: see dataset_memory.h. To restore
  // this never takes it back to an earlier pass.
  virtual bool has_memory() const { return false; }
  virtual void CheckpointMemory(IteratorState& state) const { Checkpoint(state); }

  // Visits this dataset and all that it reads from, each once, and after its own sources.
  void Walk(absl::FunctionRef<void(const Dataset&)> visit) const;

 protected:
  // For the constructor.
  void set_cardinality(int64_t cardinality) { cardinality_ = cardinality; }

  // For `At`. Only a global shuffle, whose size may be asserted, can do without a cardinality.
  absl::Status CheckIndex(const IteratorContext& context, int64_t index) const;

 private:
  const Definition definition_;
  int64_t cardinality_ = kUnknown;
};

// The cardinality of `count` passes, or of endless ones for a negative count.
int64_t RepeatedCardinality(int64_t cardinality, int64_t count);

// index * scale + offset, or the greatest number if that overflows. None of them is negative.
int64_t ScaledIndex(int64_t index, int64_t scale, int64_t offset);

// What `At` fails with past the last of `size` elements.
absl::Status IndexOutOfRange(int64_t index, int64_t size);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_H_
