#ifndef TENSORD_LIB_IO_RECORD_READER_H_
#define TENSORD_LIB_IO_RECORD_READER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/io/compression.h"
#include "tensord/lib/io/input_stream.h"
#include "tensord/platform/status.h"

namespace tensord {

// The records of a TFRecord file, whose format record_writer.h gives. Calls may block. For one
// thread at a time.
class RecordReader {
 public:
  static absl::StatusOr<RecordReader> Open(std::string_view path,
                                           Compression compression = Compression::kNone);

  // For a file that its writer has closed, so that a compressed stream which is cut is DATA_LOSS.
  static absl::StatusOr<RecordReader> OpenFinished(std::string_view path, Compression compression);

  // Replaces `record` with the next one. Returns false at the end of the file. A record that is cut
  // short or fails a checksum is DATA_LOSS, with the path and its offset; only Seek helps after
  // that.
  absl::StatusOr<bool> Read(std::string& record);

  // Where the next record starts, in decompressed bytes.
  uint64_t position() const { return stream_.position(); }
  absl::Status Seek(uint64_t position) { return stream_.Seek(position); }

 private:
  explicit RecordReader(InputStream stream) : stream_(std::move(stream)) {}

  InputStream stream_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_RECORD_READER_H_
