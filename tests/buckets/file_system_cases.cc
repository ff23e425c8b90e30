// What no op reaches of a bucket's FileSystem. FOLDER is an s3:// path, in a store that is running.
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/bucket/aws_library.h"
#include "tensord/platform/bucket/object_writer.h"
#include "tensord/platform/bucket/service.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

std::string PathOf(std::string_view name) { return absl::StrCat(std::getenv("FOLDER"), "/", name); }

// Repeats after a prime number of bytes, so that a piece in the wrong place shows.
std::string Pattern(size_t size) {
  std::mt19937 random(1);
  std::string bytes(10'007, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  while (bytes.size() < size) bytes += bytes;
  return bytes.substr(0, size);
}

absl::Status Write(absl::StatusOr<std::unique_ptr<WritableFile>> file, std::string_view bytes) {
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR((*file)->Append(bytes));
  return (*file)->Close();
}

std::string ReadAt(const ReadableFile& file, uint64_t offset, size_t count) {
  std::string bytes(count, '\0');
  const absl::StatusOr<size_t> got = file.Read(offset, absl::MakeSpan(bytes));
  return got.ok() ? bytes.substr(0, *got) : got.status().ToString();
}

std::string Contents(std::string_view path) {
  const auto file = Files().OpenForReading(path);
  return file.ok() ? ReadAt(**file, 0, *(*file)->KnownSize() + 1) : file.status().ToString();
}

void InParallel(int count, absl::FunctionRef<void(int)> work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
}

TEST(BucketTest, HasNoRenameAppendOrDirectories) {
  const FileSystemTraits traits = Files().TraitsOf(PathOf("x"));
  EXPECT_FALSE(traits.has_rename || traits.has_append || traits.has_directories);
}

// The relay hides "raced" from HEAD, as if the other had come just after the look.
TEST(BucketTest, ANameIsClaimedOnce) {
  for (const std::string& path : {PathOf("claim"), PathOf("raced")}) {
    ASSERT_OK(Files().CreateExclusively(path, "first"));
    EXPECT_ERROR(Files().CreateExclusively(path, "second"), kAlreadyExists, path);
    EXPECT_EQ(Contents(path), "first");
  }
}

// The relay loses the first answer to the PUT of this name.
TEST(BucketTest, AClaimKnowsItsOwnFile) {
  EXPECT_OK(Files().CreateExclusively(PathOf("lost"), "x"));
}

TEST(BucketTest, AFileAppearsAtItsFirstSyncAndGrowsAfterwards) {
  for (const size_t size : {size_t{10}, 8 * kMebibyte, 9 * kMebibyte}) {
    const std::string path = PathOf(absl::StrCat("growing", size));
    const std::string bytes = Pattern(size + 20);
    ASSERT_OK_AND_ASSIGN(const auto file, Files().OpenForWriting(path));
    ASSERT_OK(file->Append(bytes.substr(0, size)));
    EXPECT_ERROR(Files().Stat(path), kNotFound, path);
    ASSERT_OK(file->Sync());
    EXPECT_EQ(Files().Stat(path).value().size, size);
    ASSERT_OK(file->Append(bytes.substr(size, 10)));
    ASSERT_OK(file->Close());
    ASSERT_OK(Write(Files().OpenForAppending(path), bytes.substr(size + 10)));
    EXPECT_TRUE(Contents(path) == bytes) << size;
  }
}

TEST(BucketTest, AFileThatIsDroppedLeavesTheOldOne) {
  ASSERT_OK(Write(Files().OpenForWriting(PathOf("old")), "old"));
  ASSERT_OK(Files().OpenForWriting(PathOf("old")).value()->Append(Pattern(9 * kMebibyte)));
  EXPECT_EQ(Contents(PathOf("old")), "old");
}

TEST(BucketTest, ThreadsReadAnyRangesOfOneFile) {
  const std::string bytes = Pattern(6 * kMebibyte + 1);
  ASSERT_OK(Write(Files().OpenForWriting(PathOf("ranges")), bytes));
  ASSERT_OK_AND_ASSIGN(const auto file, Files().OpenForReading(PathOf("ranges")));
  InParallel(8, [&](int seed) {
    std::mt19937 random(seed);
    for (size_t i = 0, offset = 0; i < 12; ++i) {
      if (random() % 3 == 0 || offset > bytes.size()) offset = random() % bytes.size();
      const size_t count = random() % (size_t{2} << random() % 21);
      EXPECT_TRUE(ReadAt(*file, offset, count) == bytes.substr(offset, count)) << offset;
      offset += count;
    }
  });
  EXPECT_EQ(ReadAt(*file, bytes.size() + 5, 5), "");
}

TEST(BucketTest, AReaderNeverMixesTwoVersions) {
  ASSERT_OK(Write(Files().OpenForWriting(PathOf("versions")), std::string(kMebibyte, 'a')));
  ASSERT_OK_AND_ASSIGN(const auto file, Files().OpenForReading(PathOf("versions")));
  ASSERT_OK(Write(Files().OpenForWriting(PathOf("versions")), std::string(kMebibyte, 'b')));
  EXPECT_THAT(ReadAt(*file, kMebibyte - 1, 1), testing::HasSubstr("has been replaced"));
}

// It only makes the text of a request, and sends none.
TEST(BucketTest, AmazonsEndpointHasTheBucketInItsHostUnlessThatHasDots) {
  ASSERT_TRUE(bucket::LoadAws().ok());
  bucket::Settings settings;
  settings.url.host = "store.invalid";
  settings.names_bucket_in_host = true;
  const auto address = [&](std::string_view path) {
    const bucket::HttpRequest request =
        bucket::AddressRequest(settings, "", "", *bucket::ObjectName::Parse(path), "");
    return request.origin + request.target;
  };
  EXPECT_EQ(address("s3://a-b/c/../d e+//f"), "https://a-b.store.invalid/d%20e%2B/f");
  EXPECT_EQ(address("s3://a-b"), "https://a-b.store.invalid/");
  EXPECT_EQ(address("s3://a.b/c"), "https://store.invalid/a.b/c");
  for (const char* bad : {"s3://", "s3://a@b/c", "s3://a/..", "s3://../a"}) {
    EXPECT_FALSE(bucket::ObjectName::Parse(bad).ok()) << bad;
  }
}

TEST(BucketTest, PartsGrowSoThatAVeryLargeFileFits) {
  size_t total = 0;
  for (int part = 0; part < 10'000; ++part) total += bucket::PartBytesAfter(part);
  EXPECT_EQ(total >> 30, 421);
}

}  // namespace
}  // namespace tensord
