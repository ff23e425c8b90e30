#include "tensord/lib/io/record_reader.h"

#include <cstddef>
#include <cstring>

#include "absl/strings/match.h"
#include "tensord/lib/io/masked_crc.h"

namespace tensord {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kCrcBytes = sizeof(uint32_t);

template <typename T>
T LoadLittleEndian(const char* bytes) {
  T value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Why a file's very first bytes may fail to be a record.
std::string_view LikelyCause(std::string_view start) {
  if (absl::StartsWith(start, "\x1F\x8B")) return " (it looks compressed: set the type to GZIP)";
  if (absl::StartsWith(start, "\x78\x9C")) return " (it looks compressed: set the type to ZLIB)";
  return " (Is this even a TFRecord file?)";
}

}  // namespace

absl::StatusOr<RecordReader> RecordReader::Open(std::string_view path, Compression compression) {
  InputStream::Options options;
  options.compression = compression;
  // A writer may have flushed and not closed, and a record that is cut shows by itself.
  options.may_be_unfinished = true;
  ASSIGN_OR_RETURN(InputStream stream, InputStream::Open(path, options));
  return RecordReader(std::move(stream));
}

absl::StatusOr<RecordReader> RecordReader::OpenFinished(std::string_view path,
                                                        Compression compression) {
  ASSIGN_OR_RETURN(InputStream stream, InputStream::Open(path, {compression}));
  return RecordReader(std::move(stream));
}

absl::StatusOr<bool> RecordReader::Read(std::string& record) {
  const uint64_t offset = stream_.position();
  const auto damaged = [&](std::string_view how, std::string_view cause = "") {
    return DataLoss(how, " record at ", offset, " in ", stream_.path(), cause);
  };

  ASSIGN_OR_RETURN(const std::string_view header, stream_.Peek(kLengthBytes + kCrcBytes));
  if (header.empty()) return false;
  if (header.size() < kLengthBytes + kCrcBytes) return damaged("truncated");
  if (MaskedCrc(header.substr(0, kLengthBytes)) !=
      LoadLittleEndian<uint32_t>(header.data() + kLengthBytes)) {
    return damaged("corrupted", offset == 0 ? LikelyCause(header) : "");
  }
  const auto length = LoadLittleEndian<uint64_t>(&header.front());
  stream_.Consume(kLengthBytes + kCrcBytes);

  ASSIGN_OR_RETURN(const bool is_whole, stream_.Read(length, record));
  if (!is_whole) return damaged("truncated");
  ASSIGN_OR_RETURN(const std::string_view footer, stream_.Peek(kCrcBytes));
  if (footer.size() < kCrcBytes) return damaged("truncated");
  if (MaskedCrc(record) != LoadLittleEndian<uint32_t>(&footer.front())) return damaged("corrupted");
  stream_.Consume(kCrcBytes);
  return true;
}

}  // namespace tensord
