#include "tensord/lib/io/record_reader.h"

#include <cstdint>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/io/masked_crc.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using Records = std::vector<std::string>;

std::string Path() { return testing::TempDir() + "/records"; }
std::string Load() {
  std::ifstream file(Path());
  return {std::istreambuf_iterator<char>(file), {}};
}
void Store(const std::string& bytes) { std::ofstream(Path()) << bytes; }

void WriteAll(const Records& records, Compression compression) {
  ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open(Path(), compression));
  for (const std::string& record : records) ASSERT_OK(writer.Write(record));
  ASSERT_OK(writer.Close());
}

absl::StatusOr<Records> ReadAll(Compression compression) {
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(Path(), compression));
  Records records;
  for (std::string record;; records.push_back(record)) {
    ASSIGN_OR_RETURN(const bool found, reader.Read(record));
    if (!found) return records;
  }
}

class RecordsTest : public testing::TestWithParam<Compression> {};
INSTANTIATE_TEST_SUITE_P(, RecordsTest,
                         testing::Values(Compression::kNone, Compression::kZlib, Compression::kGzip,
                                         Compression::kSnappy));

TEST_P(RecordsTest, ComeBackAtAnySizeAndFromConcatenatedFiles) {
  Records records = {""};
  for (size_t size = 1; size < 2'000'000; size *= 3) records.emplace_back(size, size % 251);
  WriteAll(records, GetParam());
  Store(Load() + Load());
  Records twice = records;
  twice.insert(twice.end(), records.begin(), records.end());
  ASSERT_OK_AND_ASSIGN(const Records read, ReadAll(GetParam()));
  EXPECT_TRUE(read == twice);
}

TEST_P(RecordsTest, SeekGoesForwardAndBack) {
  WriteAll({"a", std::string(1 << 20, 'b'), "c"}, GetParam());
  ASSERT_OK_AND_ASSIGN(RecordReader reader, RecordReader::Open(Path(), GetParam()));
  std::string record;
  ASSERT_OK(reader.Seek(17 + 16 + (1 << 20)));
  ASSERT_OK(reader.Read(record));
  EXPECT_EQ(record, "c");
  ASSERT_OK(reader.Seek(0));
  ASSERT_OK(reader.Read(record));
  EXPECT_EQ(record, "a");
  EXPECT_EQ(reader.position(), 17);
}

TEST_P(RecordsTest, AreReadableOnceSynced) {
  ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open(Path(), GetParam()));
  ASSERT_OK(writer.Write("early"));
  ASSERT_OK(writer.Sync());
  EXPECT_EQ(ReadAll(GetParam()).value_or(Records()), Records{"early"});
}

TEST(RecordReaderTest, EveryCutAndFlipIsDataLossWithFileAndOffset) {
  WriteAll({"first", "second"}, Compression::kNone);
  const std::string whole = Load();
  for (size_t at = 22; at < whole.size(); ++at) {
    Store(whole.substr(0, at));
    EXPECT_ERROR(ReadAll(Compression::kNone), kDataLoss, "truncated record at 21 in " + Path());
    std::string flipped = whole;
    flipped[at] ^= 0x40;
    Store(flipped);
    EXPECT_ERROR(ReadAll(Compression::kNone), kDataLoss, "corrupted record at 21 in " + Path());
  }
}

TEST(RecordReaderTest, AWildLengthIsNotAllocated) {
  for (const uint64_t length : {uint64_t{1} << 45, ~uint64_t{0}}) {
    std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
    const uint32_t crc = MaskedCrc(bytes);
    Store(bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc) + "tail");
    EXPECT_ERROR(ReadAll(Compression::kNone), kDataLoss, "truncated record at 0");
  }
}

TEST(RecordReaderTest, NamesTheWrongCompression) {
  WriteAll({"record"}, Compression::kGzip);
  EXPECT_ERROR(ReadAll(Compression::kNone), kDataLoss, "set the type to GZIP");
  EXPECT_ERROR(ReadAll(Compression::kZlib), kDataLoss, "not valid ZLIB data");
}

}  // namespace

}  // namespace tensord
