#ifndef TENSORD_RUNTIME_RESTART_CHAIN_WRITER_H_
#define TENSORD_RUNTIME_RESTART_CHAIN_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/task_state.pb.h"
#include "tensord/runtime/restart/state_folder.h"

namespace tensord {

// Writes a set of plain tensors again and again, each time as a layer of the blocks that have
// changed. It finds those by a 64-bit hash of each, which costs 0.8% of the tensors' memory and
// nothing in a step. When the layers outweigh the tensors, it begins a new chain.
class ChainWriter {
 public:
  struct Blob {
    uint64_t id = 0;
    DataType dtype = DataType::kInvalid;
    Shape shape;
    std::vector<uint64_t> hashes;  // Zero for a block that is not in the chain.
    bool is_current = false;
  };
  // Gives the bytes from an offset on, as many as `scratch` has: there, or from where they lie.
  using Source = absl::FunctionRef<const char*(int64_t offset, absl::Span<char> scratch)>;

  // Unless it is incremental, each layer is a chain of its own. `folder` must outlive it.
  ChainWriter(const StateFolder& folder, bool is_incremental);
  ~ChainWriter();

  // A layer has a file for each of `num_threads`. Until it ends, they may call the next four.
  void BeginLayer(int num_threads);
  // `key` is its name from one layer to the next. A blob that is not declared again is dropped.
  Blob& Declare(const std::string& key, DataType dtype, const Shape& shape);
  // `begin` is a multiple of kChainPieceBytes. All of a declared blob must be written.
  absl::Status Write(int thread, Blob& blob, int64_t begin, int64_t end, Source source);
  // Declares and writes it, and gives its id.
  absl::StatusOr<uint64_t> Add(int thread, const std::string& key, const Tensor& tensor);
  // The layer's first failure to write.
  absl::Status status() const;
  // Syncs the files. Call Forget if the layer fails, or if this is not published.
  absl::StatusOr<state::Chain> EndLayer();

  // The next layer begins a chain.
  void Forget();
  uint64_t bytes_written() const { return bytes_written_; }

 private:
  class Part;

  const StateFolder& folder_;
  const bool is_incremental_;
  uint64_t next_part_ = 0;
  uint64_t bytes_written_ = 0;
  std::vector<Part> parts_;
  std::vector<state::Chain::Layer> layers_;

  mutable Mutex mu_;
  absl::node_hash_map<std::string, Blob> blobs_ ABSL_GUARDED_BY(mu_);
  uint64_t next_blob_ ABSL_GUARDED_BY(mu_) = 1;
  absl::Status status_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_CHAIN_WRITER_H_
