#include "tensord/lib/io/compression.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#define ZLIB_CONST
#include "snappy.h"
#include "zlib.h"

namespace tensord {
namespace {

constexpr size_t kMaxZlibPiece = std::numeric_limits<uInt>::max();

// Stock's reader refuses a block that is any larger.
constexpr size_t kSnappyBlockBytes = size_t{256} << 10;
constexpr size_t kSnappyLengthBytes = 4;
// Snappy's longest copy takes 3 bytes and gives 64.
constexpr size_t kMaxSnappyRatio = 22;

int WindowBits(Compression compression) {
  return compression == Compression::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

void PointAt(z_stream& stream, std::string_view input, absl::Span<char> output) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = std::min(input.size(), kMaxZlibPiece);
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = std::min(output.size(), kMaxZlibPiece);
}

// Drops the input that zlib has used since PointAt, and returns how much it wrote.
size_t Advance(const z_stream& stream, std::string_view& input, absl::Span<char> output) {
  input.remove_prefix(reinterpret_cast<const char*>(stream.next_in) - input.data());
  return reinterpret_cast<char*>(stream.next_out) - output.data();
}

class Inflater final : public Decompressor {
 public:
  explicit Inflater(Compression compression)
      : name_(compression == Compression::kGzip ? "GZIP" : "ZLIB"),
        is_open_(inflateInit2(&stream_, WindowBits(compression)) == Z_OK) {}
  ~Inflater() override { inflateEnd(&stream_); }

  absl::StatusOr<size_t> Decompress(std::string_view& input, absl::Span<char> output) override {
    if (!is_open_) return ResourceExhausted("No memory to start decompressing");
    while (true) {
      PointAt(stream_, input, output);
      const int result = inflate(&stream_, Z_NO_FLUSH);
      const size_t written = Advance(stream_, input, output);
      if (result == Z_STREAM_END) {
        inflateReset(&stream_);
      } else if (result != Z_OK && result != Z_BUF_ERROR && written == 0) {
        // What came before the damage is handed out first; zlib then repeats its error.
        return DataLoss("not valid ", name_, " data: ", stream_.msg ? stream_.msg : zError(result));
      }
      if (written > 0 || input.empty()) return written;
    }
  }

  bool IsAtEndOfStream() const override { return stream_.total_in == 0; }

 private:
  z_stream stream_ = {};
  const std::string_view name_;
  const bool is_open_;
};

class Deflater final : public Compressor {
 public:
  explicit Deflater(Compression compression)
      : is_open_(deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WindowBits(compression),
                              MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK) {}
  ~Deflater() override { deflateEnd(&stream_); }

  absl::Status Compress(std::string_view input, Flush flush, std::string& output) override {
    if (!is_open_) return ResourceExhausted("No memory to start compressing");
    const int last_mode = flush == Flush::kFinish ? Z_FINISH
                          : flush == Flush::kSync ? Z_SYNC_FLUSH
                                                  : Z_NO_FLUSH;
    char piece[16 << 10];
    do {
      PointAt(stream_, input, absl::MakeSpan(piece));
      if (deflate(&stream_, input.size() > kMaxZlibPiece ? Z_NO_FLUSH : last_mode) ==
          Z_STREAM_ERROR) {
        return FailedPrecondition("The compressed stream has ended already");
      }
      output.append(piece, Advance(stream_, input, absl::MakeSpan(piece)));
    } while (stream_.avail_out == 0 || !input.empty());
    return absl::OkStatus();
  }

 private:
  z_stream stream_ = {};
  const bool is_open_;
};

class SnappyDecompressor final : public Decompressor {
 public:
  absl::StatusOr<size_t> Decompress(std::string_view& input, absl::Span<char> output) override {
    while (unread_.empty()) {
      if (!Gather(input, kSnappyLengthBytes)) return 0;
      size_t length = 0;
      for (size_t i = 0; i < kSnappyLengthBytes; ++i) {
        length = (length << 8) | static_cast<uint8_t>(frame_[i]);
      }
      if (!Gather(input, kSnappyLengthBytes + length)) return 0;
      const char* data = frame_.data() + kSnappyLengthBytes;
      size_t claimed = 0;
      if (!snappy::GetUncompressedLength(data, length, &claimed) ||
          claimed > length * kMaxSnappyRatio || !snappy::Uncompress(data, length, &block_)) {
        return DataLoss("not valid SNAPPY data");
      }
      frame_.clear();
      unread_ = block_;
    }
    const size_t written = unread_.copy(output.data(), output.size());
    unread_.remove_prefix(written);
    return written;
  }

  bool IsAtEndOfStream() const override { return frame_.empty(); }

 private:
  // Returns whether the frame has reached `size` bytes.
  bool Gather(std::string_view& input, size_t size) {
    if (frame_.size() < size) {
      const std::string_view taken = input.substr(0, size - frame_.size());
      frame_.append(taken);
      input.remove_prefix(taken.size());
    }
    return frame_.size() >= size;
  }

  std::string frame_;
  std::string block_;
  std::string_view unread_;  // The end of `block_`.
};

class SnappyCompressor final : public Compressor {
 public:
  absl::Status Compress(std::string_view input, Flush /*flush*/, std::string& output) override {
    std::string block;
    while (!input.empty()) {
      const std::string_view piece = input.substr(0, kSnappyBlockBytes);
      snappy::Compress(piece.data(), piece.size(), &block);
      input.remove_prefix(piece.size());
      for (const int shift : {24, 16, 8, 0}) output += static_cast<char>(block.size() >> shift);
      output += block;
    }
    return absl::OkStatus();
  }
};

}  // namespace

absl::StatusOr<Compression> ParseCompression(std::string_view name) {
  if (name.empty()) return Compression::kNone;
  if (name == "ZLIB") return Compression::kZlib;
  if (name == "GZIP") return Compression::kGzip;
  if (name == "SNAPPY") return Compression::kSnappy;
  return InvalidArgument("Unsupported compression_type '", name,
                         "': want '', 'ZLIB', 'GZIP' or 'SNAPPY'");
}

std::unique_ptr<Decompressor> Decompressor::Make(Compression compression) {
  if (compression == Compression::kNone) return nullptr;
  if (compression == Compression::kSnappy) return std::make_unique<SnappyDecompressor>();
  return std::make_unique<Inflater>(compression);
}

std::unique_ptr<Compressor> Compressor::Make(Compression compression) {
  if (compression == Compression::kNone) return nullptr;
  if (compression == Compression::kSnappy) return std::make_unique<SnappyCompressor>();
  return std::make_unique<Deflater>(compression);
}

}  // namespace tensord
