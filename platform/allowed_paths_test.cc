#include "tensord/platform/allowed_paths.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

class EverythingExists : public FileSystem {
 public:
  absl::StatusOr<FileStat> Stat(std::string_view /*path*/) override { return FileStat(); }
};
TENSORD_REGISTER_FILE_SYSTEM(EverythingExists, "store");

class AllowedPathsTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const std::string& directory : {in_, second_, out_}) {
      fs::create_directories(directory);
      std::ofstream(directory + "/file") << "text";
    }
    ASSERT_OK(SetAllowedPaths({in_ + "/", "file://" + second_, "store://bucket/a/"}));
  }
  void TearDown() override { ASSERT_OK(SetAllowedPaths({})); }

  const std::string top_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string in_ = top_ + "/data";
  const std::string second_ = top_ + "/more";
  const std::string out_ = top_ + "/data2";  // Its name starts as an allowed one does.
};

TEST_F(AllowedPathsTest, EveryCallWorksInside) {
  ASSERT_OK(Files().MakeDirectories(in_ + "/a/b/"));
  ASSERT_OK(Files().MakeDirectories(in_));
  ASSERT_OK(Files().OpenForWriting(in_ + "/a/../a/new"));
  ASSERT_OK(Files().Link(in_ + "/a/new", in_ + "/twin"));
  ASSERT_OK(Files().Rename(in_ + "/twin", second_ + "/file"));
  EXPECT_EQ(Files().Stat("file://" + second_ + "/file").value().size, 0);
  ASSERT_OK(Files().Delete(in_ + "/a/b"));
  EXPECT_EQ(Files().List(in_ + "/a/.").value(), std::vector<std::string>{"new"});
  EXPECT_ERROR(Files().OpenForReading(in_ + "/no/such"), kNotFound, in_ + "/no/such");
}

TEST_F(AllowedPathsTest, NoCallReachesOutsideHoweverThePathIsSpelt) {
  fs::create_symlink(out_, in_ + "/absolute");
  fs::create_symlink("../data2", in_ + "/relative");
  for (const std::string& directory : {out_, "FILE://" + out_, in_ + "/../data2", in_ + "/absolute",
                                       in_ + "/relative", in_ + "/relative/../data2"}) {
    const std::string file = directory + "/file";
    for (const absl::Status& status : {
             Files().OpenForReading(file).status(),
             Files().OpenForReading(directory + "/absent").status(),
             Files().OpenForWriting(file).status(),
             Files().OpenForAppending(directory + "/new").status(),
             Files().Stat(file).status(),
             Files().List(directory).status(),
             Files().MakeDirectories(directory + "/a/b"),
             Files().Delete(file),
             Files().Rename(file, in_ + "/taken"),
             Files().Rename(in_ + "/file", file),
             Files().Link(file, in_ + "/taken"),
             Files().Link(in_ + "/file", directory + "/new"),
         }) {
      EXPECT_TRUE(IsOutsideAllowedPaths(status)) << directory << ": " << status;
    }
  }
  EXPECT_EQ(fs::file_size(out_ + "/file"), 4);
  EXPECT_EQ(std::distance(fs::directory_iterator(out_), {}), 1);
}

TEST_F(AllowedPathsTest, ALinkIsFollowedOnlyToAnAllowedFile) {
  fs::create_symlink(second_ + "/file", in_ + "/good");
  fs::create_symlink(out_ + "/file", in_ + "/bad");
  fs::create_symlink(out_ + "/new", in_ + "/dangling");
  EXPECT_EQ(Files().Stat(in_ + "/good").value().size, 4);
  EXPECT_ERROR(Files().OpenForReading(in_ + "/bad"), kPermissionDenied, "--allowed_paths");
  EXPECT_FALSE(Files().OpenForWriting(in_ + "/dangling").ok());
  EXPECT_FALSE(Files().MakeDirectories(in_ + "/dangling/below").ok());
  EXPECT_FALSE(fs::exists(out_ + "/new"));
  // A directory that does not exist must not hide the link from the check.
  EXPECT_FALSE(Files().OpenForReading(in_ + "/absent/../bad").ok());
  EXPECT_FALSE(Files().Stat(in_ + "/absent/../bad").ok());
  ASSERT_OK(Files().Delete(in_ + "/bad"));
  EXPECT_TRUE(fs::exists(out_ + "/file"));
}

TEST_F(AllowedPathsTest, ALinkThatComesAfterTheCheckLeadsNowhere) {
  fs::create_directory(in_ + "/sub");
  const absl::StatusOr<LocalPlace> place =
      LocalPlace::Find(in_ + "/sub/file", LocalPlace::Of::kTarget);
  ASSERT_OK(place);
  fs::rename(in_ + "/sub", in_ + "/moved");
  fs::create_symlink(out_, in_ + "/sub");
  EXPECT_NE(faccessat(place->directory(), place->name(), F_OK, 0), 0);
}

TEST_F(AllowedPathsTest, AnAllowedDirectoryItselfStays) {
  ASSERT_OK(Files().Delete(in_ + "/file"));
  for (const char* end : {"", "/", "/."}) {
    EXPECT_ERROR(Files().Delete(in_ + end), kPermissionDenied, "--allowed_paths");
  }
}

TEST_F(AllowedPathsTest, OtherSchemesAreConfinedByTheirText) {
  EXPECT_OK(Files().Stat("store://bucket/a/file"));
  for (const char* path : {"store://bucket/ab", "store://bucket/a/../b", "store://other/a"}) {
    EXPECT_ERROR(Files().Stat(path), kPermissionDenied, "--allowed_paths");
  }
}

TEST_F(AllowedPathsTest, AMisspeltDirectoryIsRefusedAndChangesNothing) {
  EXPECT_ERROR(SetAllowedPaths({top_ + "/date"}), kInvalidArgument, "/date");
  EXPECT_ERROR(SetAllowedPaths({""}), kInvalidArgument, "''");
  EXPECT_FALSE(Files().Stat(out_).ok());
  ASSERT_OK(SetAllowedPaths({"/"}));
  EXPECT_OK(Files().Stat(out_));
  EXPECT_OK(Files().List("/"));
}

}  // namespace
}  // namespace tensord
