// The input is a byte that chooses the compression, and then a TFRecord file.
#include <cstdint>

#include "absl/log/check.h"
#include "tensord/lib/io/record_reader.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {

constexpr uint8_t kNumCompressions = static_cast<uint8_t>(Compression::kSnappy) + 1;

absl::Status ParseFuzzInput(std::string_view input) {
  if (input.empty()) return InvalidArgument("No compression");
  const auto compression =
      static_cast<Compression>(static_cast<uint8_t>(input[0]) % kNumCompressions);
  const std::string path = FuzzPath("records");
  WriteFuzzFile(path, input.substr(1));
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path, compression));
  while (true) {
    const uint64_t position = reader.position();
    std::string record;
    ASSIGN_OR_RETURN(const bool found, reader.Read(record));
    if (!found) return absl::OkStatus();
    // As an iterator that is restored does.
    std::string again;
    RETURN_IF_ERROR(reader.Seek(position));
    CHECK(reader.Read(again).value() && again == record);
  }
}

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  const std::string path = FuzzPath("seed");
  for (uint8_t compression = 0; compression < kNumCompressions; ++compression) {
    RecordWriter writer = RecordWriter::Open(path, static_cast<Compression>(compression)).value();
    for (const char* record : {"first", "", "again and again and again"}) {
      CHECK_OK(writer.Write(record));
      CHECK_OK(writer.Flush());
    }
    CHECK_OK(writer.Close());
    seeds.push_back(static_cast<char>(compression) + ReadFuzzFile(path));
  }
  return seeds;
}

}  // namespace tensord
