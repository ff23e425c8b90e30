// The compressions of TensorFlow's input files, as streams of bytes.
#ifndef TENSORD_LIB_IO_COMPRESSION_H_
#define TENSORD_LIB_IO_COMPRESSION_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/platform/status.h"

namespace tensord {

// kSnappy is TensorFlow's framing: blocks, each after its length in 4 big-endian bytes.
// A task's state stores these numbers.
enum class Compression { kNone = 0, kZlib = 1, kGzip = 2, kSnappy = 3 };

// From "", "ZLIB", "GZIP" or "SNAPPY". Anything else is INVALID_ARGUMENT.
absl::StatusOr<Compression> ParseCompression(std::string_view name);

// For one thread at a time. Streams that were concatenated decompress as one.
class Decompressor {
 public:
  // Null for kNone.
  static std::unique_ptr<Decompressor> Make(Compression compression);
  virtual ~Decompressor() = default;

  // Takes bytes off the front of `input`, and returns how many it wrote to `output`, which must
  // not be empty. Zero means that all the input is used. Corrupt input is DATA_LOSS.
  virtual absl::StatusOr<size_t> Decompress(std::string_view& input, absl::Span<char> output) = 0;
  // Whether the input may end here.
  virtual bool IsAtEndOfStream() const = 0;
};

// For one thread at a time.
class Compressor {
 public:
  enum class Flush {
    kNone,
    kSync,    // The output so far gives back all the input so far.
    kFinish,  // The same, and the stream ends.
  };

  // Null for kNone.
  static std::unique_ptr<Compressor> Make(Compression compression);
  virtual ~Compressor() = default;

  // Appends to `output`.
  virtual absl::Status Compress(std::string_view input, Flush flush, std::string& output) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_COMPRESSION_H_
