#ifndef TENSORD_LIB_IO_BUNDLE_READER_H_
#define TENSORD_LIB_IO_BUNDLE_READER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/lib/io/tensor_slice.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status.h"

namespace tensord {

// Reads any slice of a checkpoint's tensors, however they were sliced when saved. It trusts nothing
// in the files: damage gives DATA_LOSS. Calls block, but end soon after `cancellation`. For one
// thread at a time.
class BundleReader {
 public:
  struct Stored {
    std::string name;
    DataType dtype;
    Shape shape;
    tensorflow::BundleEntryProto entry;
  };

  // Takes some of a slice's bytes, and their offset in it.
  using Sink = absl::FunctionRef<absl::Status(int64_t offset, std::string_view bytes)>;

  // Fails as BundleIndex::Open does.
  static absl::StatusOr<BundleReader> Open(std::string_view prefix, Cancellation cancellation);

  // NOT_FOUND if there is no such tensor.
  absl::StatusOr<Stored> Find(std::string_view name);

  absl::StatusOr<Tensor> Read(const Stored& tensor, const TensorSlice& slice);

  // Reads plain elements without holding more than kBundlePieceBytes of them. `sink` gets each
  // once, in any order, and before the checksum that covers it has been verified.
  absl::Status Stream(const Stored& tensor, const TensorSlice& slice, Sink sink);

 private:
  struct Shard {
    std::string path;
    std::unique_ptr<ReadableFile> file;
    uint64_t size = 0;
  };

  // A slice as it was saved.
  struct Part {
    TensorSlice slice;
    tensorflow::BundleEntryProto entry;
    const Shard* shard;
  };

  class Cursor;

  BundleReader(std::string_view prefix, BundleIndex index, Cancellation cancellation)
      : prefix_(prefix), index_(std::move(index)), cancellation_(std::move(cancellation)) {}

  absl::StatusOr<const Shard*> OpenShard(int id);
  absl::StatusOr<Part> Locate(const Stored& tensor, TensorSlice slice,
                              tensorflow::BundleEntryProto entry);
  // The parts that cover `slice`, once.
  absl::StatusOr<std::vector<Part>> FindParts(const Stored& tensor, const TensorSlice& slice);

  absl::StatusOr<Tensor> Assemble(const Stored& tensor, const TensorSlice& slice);
  absl::StatusOr<Tensor> ReadPart(const Part& part, DataType dtype) const;
  absl::Status StreamPart(const Part& part, DataType dtype, const TensorSlice& slice,
                          Sink sink) const;
  absl::Status WithContext(const absl::Status& status, const Stored& tensor) const;

  std::string prefix_;
  BundleIndex index_;
  Cancellation cancellation_;
  std::map<int, Shard> shards_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_BUNDLE_READER_H_
