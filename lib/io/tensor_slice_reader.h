#ifndef TENSORD_LIB_IO_TENSOR_SLICE_READER_H_
#define TENSORD_LIB_IO_TENSOR_SLICE_READER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/io/sorted_table.h"
#include "tensord/lib/io/tensor_slice.h"

namespace tensord {

// Reads any slice of the tensors of a V1 checkpoint, however they were sliced and sharded. It
// trusts nothing in the files: damage gives DATA_LOSS. Calls block. For one thread at a time.
class TensorSliceReader {
 public:
  struct Stored {
    struct Part {
      TensorSlice slice;
      SortedTable* file;
    };

    std::string name;
    DataType dtype = DataType::kInvalid;
    Shape shape;
    std::vector<Part> parts;
  };

  // `pattern` is a file, or matches the shards.
  static absl::StatusOr<std::vector<std::string>> FilesOf(std::string_view pattern);
  // NOT_FOUND if there are none.
  static absl::StatusOr<TensorSliceReader> Open(std::string_view pattern);

  // NOT_FOUND if there is no such tensor. The result lives as long as this object.
  absl::StatusOr<const Stored*> Find(std::string_view name) const;

  // Takes memory for the result, and for three times the largest saved slice that it needs.
  absl::StatusOr<Tensor> Read(const Stored& tensor, const TensorSlice& slice,
                              const Cancellation& cancellation);

 private:
  absl::Status AddFile(const std::string& path);

  std::string pattern_;
  std::vector<std::unique_ptr<SortedTable>> files_;
  std::map<std::string, Stored, std::less<>> tensors_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_TENSOR_SLICE_READER_H_
