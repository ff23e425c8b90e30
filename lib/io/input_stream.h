#ifndef TENSORD_LIB_IO_INPUT_STREAM_H_
#define TENSORD_LIB_IO_INPUT_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/io/compression.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status.h"

namespace tensord {

// The bytes of a file in order, buffered and decompressed. Positions count decompressed bytes.
// Calls may block, and errors name the file. For one thread at a time.
class InputStream {
 public:
  struct Options {
    Compression compression = Compression::kNone;
    // Takes a compressed stream that its writer has not finished to end where the file does. That
    // is DATA_LOSS otherwise.
    bool may_be_unfinished = false;
  };

  static absl::StatusOr<InputStream> Open(std::string_view path, Options options);

  const std::string& path() const { return path_; }
  uint64_t position() const { return position_; }

  // The next bytes: at least `count` of them, unless the file ends first. They stay valid until a
  // call other than Consume.
  absl::StatusOr<std::string_view> Peek(size_t count = 1) {
    if (buffered().size() < count) RETURN_IF_ERROR(Fill(count));
    return buffered();
  }
  // Passes bytes that Peek has shown.
  void Consume(size_t count) {
    begin_ += count;
    position_ += count;
  }

  // Replaces `bytes` with the next `count`. Returns false, at an unspecified position, if the file
  // has fewer. A count that the file cannot meet is never allocated.
  absl::StatusOr<bool> Read(uint64_t count, std::string& bytes);

  // A position past the end reads as the end. A compressed file is decompressed up to it, from its
  // start if the position lies behind.
  absl::Status Seek(uint64_t position);

 private:
  InputStream(std::string_view path, Options options, std::unique_ptr<ReadableFile> file);

  std::string_view buffered() const { return {buffer_.data() + begin_, end_ - begin_}; }
  absl::Status Fill(size_t count);
  // These return zero at the end of the file.
  absl::StatusOr<size_t> ReadFile(absl::Span<char> output);
  absl::StatusOr<size_t> Decompress(absl::Span<char> output);
  absl::StatusOr<bool> ReadPastBuffer(uint64_t count, std::string& bytes);

  std::string path_;
  Options options_;
  std::unique_ptr<ReadableFile> file_;
  uint64_t file_offset_ = 0;

  std::unique_ptr<Decompressor> decompressor_;  // Null for a plain file.
  std::unique_ptr<char[]> compressed_;
  std::string_view unread_compressed_;

  std::string buffer_;  // [begin_, end_) is unread, and starts at `position_`.
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t position_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_INPUT_STREAM_H_
