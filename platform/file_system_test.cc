#include "tensord/platform/file_system.h"

#include <sys/resource.h>

#include <memory>
#include <string>
#include <string_view>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::UnorderedElementsAre;

// Knows nothing but the length of a path.
class MeasuringFileSystem : public FileSystem {
 public:
  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    FileStat stat;
    stat.size = path.size();
    return stat;
  }
};
TENSORD_REGISTER_FILE_SYSTEM(MeasuringFileSystem, "measure");

absl::Status Write(absl::StatusOr<std::unique_ptr<WritableFile>> file, std::string_view bytes) {
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR((*file)->Append(bytes));
  RETURN_IF_ERROR((*file)->Sync());
  return (*file)->Close();
}

absl::StatusOr<std::string> Read(std::string_view path, uint64_t offset = 0, size_t count = 100) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
  std::string bytes(count, '\0');
  ASSIGN_OR_RETURN(count, file->Read(offset, absl::MakeSpan(bytes)));
  return bytes.substr(0, count);
}

class FileSystemTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(Files().MakeDirectories(directory_));
    ASSERT_OK(Write(Files().OpenForWriting(file_), "0123456789"));
  }

  const std::string directory_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string file_ = directory_ + "/file";
};

TEST_F(FileSystemTest, CreatesAFileExclusivelyOnlyOnce) {
  ASSERT_OK(Files().CreateExclusively(directory_ + "/claim", "first"));
  EXPECT_ERROR(Files().CreateExclusively(directory_ + "/claim", "second"), kAlreadyExists, "claim");
  EXPECT_EQ(Read(directory_ + "/claim").value(), "first");
  EXPECT_ERROR(Files().CreateExclusively(directory_ + "/none/claim", ""), kNotFound, "claim");
}

TEST_F(FileSystemTest, OneThatSaysNothingOfItselfIsLikeADisk) {
  const FileSystemTraits traits = Files().TraitsOf("measure://x");
  EXPECT_TRUE(traits.has_rename && traits.has_append && traits.has_directories);
  EXPECT_ERROR(Files().CreateExclusively("measure://x", ""), kUnimplemented, "measure://x");
}

TEST_F(FileSystemTest, AProgramsOwnStoreReplacesTheBuiltInOne) {
  EXPECT_FALSE(Files().TraitsOf("s3://b/x").has_rename);
  ASSERT_OK(RegisterFileSystem("S3", std::make_unique<MeasuringFileSystem>()));
  EXPECT_EQ(Files().Stat("s3://b/x").value().size, 8);
  EXPECT_ERROR(RegisterFileSystem("s3", std::make_unique<FileSystem>()), kAlreadyExists, "s3");
}

TEST_F(FileSystemTest, ReadsAnyRangeAndStopsShortAtTheEnd) {
  EXPECT_EQ(Read(file_, 2, 3).value(), "234");
  EXPECT_EQ(Read("file://" + file_, 8, 5).value(), "89");
  EXPECT_EQ(Read(file_, 50, 5).value(), "");
  EXPECT_EQ(Read(file_, 0, 0).value(), "");
}

TEST_F(FileSystemTest, WritingEmptiesAFileAndAppendingDoesNot) {
  ASSERT_OK(Write(Files().OpenForWriting(file_), "a"));
  ASSERT_OK(Write(Files().OpenForAppending(file_), "b"));
  EXPECT_EQ(Read(file_).value(), "ab");
}

TEST_F(FileSystemTest, RenameReplacesItsTarget) {
  const std::string draft = directory_ + "/draft";
  ASSERT_OK(Write(Files().OpenForAppending(draft), "new"));
  ASSERT_OK(Files().Rename(draft, "file://" + file_));
  EXPECT_EQ(Read(file_).value(), "new");
  EXPECT_ERROR(Files().Stat(draft), kNotFound, draft);
}

TEST_F(FileSystemTest, MakesListsAndDeletesDirectories) {
  ASSERT_OK(Files().MakeDirectories(directory_ + "/a/b/"));
  ASSERT_OK(Files().MakeDirectories(directory_ + "/a"));
  EXPECT_THAT(Files().List(directory_).value(), UnorderedElementsAre("a", "file"));
  EXPECT_TRUE(Files().Stat(directory_ + "/a/b").value().is_directory);
  EXPECT_FALSE(Files().Stat(file_).value().is_directory);
  EXPECT_EQ(Files().Stat(file_).value().size, 10);
  EXPECT_ERROR(Files().Delete(directory_ + "/a"), kFailedPrecondition, directory_);
  for (const char* name : {"/a/b", "/a", "/file"}) ASSERT_OK(Files().Delete(directory_ + name));
  EXPECT_THAT(Files().List(directory_).value(), UnorderedElementsAre());
}

TEST_F(FileSystemTest, ErrorsNameThePathAndHaveTheCodeOfTheirCause) {
  const std::string absent = directory_ + "/no/such";
  EXPECT_ERROR(Read(absent), kNotFound, absent);
  EXPECT_ERROR(Files().OpenForWriting(absent), kNotFound, absent);
  EXPECT_ERROR(Files().Rename(file_, absent), kNotFound, file_ + "' to '" + absent);
  EXPECT_ERROR(Files().Delete(absent), kNotFound, absent);
  EXPECT_ERROR(Files().List(absent), kNotFound, absent);
  EXPECT_ERROR(Read(directory_), kFailedPrecondition, directory_);
  EXPECT_ERROR(Files().List(file_), kFailedPrecondition, file_);
  EXPECT_ERROR(Files().MakeDirectories(file_ + "/below"), kFailedPrecondition, file_);
  EXPECT_ERROR(Read(file_, ~uint64_t{0}), kInvalidArgument, file_);
  EXPECT_ERROR(Read(file_ + '\0' + "x"), kInvalidArgument, "null byte");
}

TEST_F(FileSystemTest, AFileSizeLimitFailsOnlyTheWrite) {
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight = {12, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  const absl::Status status = Write(Files().OpenForAppending(file_), "abcdef");
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  EXPECT_ERROR(status, kOutOfRange, file_);
}

TEST_F(FileSystemTest, ASchemeReachesItsFileSystemWithTheWholePath) {
  EXPECT_EQ(Files().Stat("measure://a/b").value().size, 13);
  EXPECT_EQ(Files().Stat("Measure://").value().size, 10);
  EXPECT_ERROR(Files().Delete("measure://a"), kUnimplemented, "delete 'measure://a'");
  EXPECT_ERROR(Files().Rename(file_, "measure://a"), kUnimplemented, "another file system");
  EXPECT_ERROR(Files().Stat(directory_ + "/measure://a"), kNotFound, directory_);
}

TEST(SchemeTest, AnUnknownOneIsNamedWithThoseThatExist) {
  EXPECT_ERROR(Read("none://a"), kUnimplemented,
               "scheme 'none' not implemented (file: 'none://a')");
  EXPECT_ERROR(Read("none://a"), kUnimplemented, "has file://, gs://, measure://, s3://");
}

TEST(SchemeTest, MustBeWellFormedAndFree) {
  const auto add = [](std::string_view scheme) {
    return RegisterFileSystem(scheme, std::make_unique<MeasuringFileSystem>());
  };
  EXPECT_ERROR(add("file"), kAlreadyExists, "file://");
  EXPECT_ERROR(add("MEASURE"), kAlreadyExists, "MEASURE://");
  EXPECT_ERROR(add("s3://"), kInvalidArgument, "'s3://'");
  EXPECT_ERROR(add(""), kInvalidArgument, "''");
  EXPECT_ERROR(RegisterFileSystem("null", nullptr), kInvalidArgument, "is null");
  ASSERT_OK(add("x+2"));
  EXPECT_OK(Files().Stat("x+2://a"));
}

}  // namespace
}  // namespace tensord
