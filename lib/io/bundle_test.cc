#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

// Local files, until a given change fails. After a crash all later changes fail too.
class FailingFileSystem : public FileSystem {
 public:
  static constexpr std::string_view kScheme = "failing://";
  static inline int changes_left = -1;
  static inline bool crashes = false;

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path) override {
    return Files().OpenForReading(Local(path));
  }
  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    return Files().Stat(Local(path));
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path) override {
    RETURN_IF_ERROR(Change());
    return Files().OpenForWriting(Local(path));
  }
  absl::Status Rename(std::string_view from, std::string_view to) override {
    RETURN_IF_ERROR(Change());
    return Files().Rename(Local(from), Local(to));
  }
  absl::Status Link(std::string_view from, std::string_view to) override {
    RETURN_IF_ERROR(Change());
    return Files().Link(Local(from), Local(to));
  }
  absl::Status Delete(std::string_view path) override {
    if (crashes) RETURN_IF_ERROR(Change());
    return Files().Delete(Local(path));
  }

 private:
  static std::string_view Local(std::string_view path) { return path.substr(kScheme.size()); }
  static absl::Status Change() {
    const bool fails = changes_left == 0;
    if (!fails || !crashes) --changes_left;
    return fails ? ResourceExhausted("No space left") : absl::OkStatus();
  }
};
TENSORD_REGISTER_FILE_SYSTEM(FailingFileSystem, "failing");

absl::Status Save(const std::string& prefix, const std::string& name, const Tensor& value) {
  ASSIGN_OR_RETURN(BundleWriter writer, BundleWriter::Create(prefix, Cancellation()));
  RETURN_IF_ERROR(writer.Add(name, TensorSlice(value.shape()), value));
  return writer.Finish();
}

absl::StatusOr<Tensor> Load(const std::string& prefix, const std::string& name) {
  ASSIGN_OR_RETURN(BundleReader reader, BundleReader::Open(prefix, Cancellation()));
  ASSIGN_OR_RETURN(const BundleReader::Stored stored, reader.Find(name));
  return reader.Read(stored, TensorSlice(stored.shape));
}

// Each shard has one tensor, which holds the version.
absl::Status SaveVersion(const std::string& prefix, int num_shards, int32_t version) {
  if (num_shards == 1) return Save(prefix, "0", Tensor::Scalar(version));
  std::vector<std::string> parts;
  for (int shard = 0; shard < num_shards; ++shard) {
    parts.push_back(absl::StrCat(prefix, "_part", shard));
    RETURN_IF_ERROR(Save(parts.back(), absl::StrCat(shard), Tensor::Scalar(version)));
  }
  return MergeBundles(parts, prefix);
}

std::vector<int32_t> Versions(const std::string& prefix) {
  std::vector<int32_t> versions;
  while (true) {
    const absl::StatusOr<Tensor> value = Load(prefix, absl::StrCat(versions.size()));
    if (!value.ok()) return versions;
    versions.push_back(value->scalar<int32_t>());
  }
}

class BundleTest : public testing::Test {
 protected:
  BundleTest() { Clear(); }

  void Clear() const {
    std::filesystem::remove_all(directory_);
    std::filesystem::create_directory(directory_);
  }

  // Replaces version 1 with version 2, of which change number `failing` fails.
  absl::Status Replace(int old_shards, int new_shards, int failing, bool crashes) const {
    Clear();
    EXPECT_OK(SaveVersion(prefix_, old_shards, 1));
    FailingFileSystem::changes_left = failing;
    FailingFileSystem::crashes = crashes;
    return SaveVersion(absl::StrCat(FailingFileSystem::kScheme, prefix_), new_shards, 2);
  }

  std::vector<std::string> Names() const { return Files().List(directory_).value(); }

  const std::string directory_ = testing::TempDir() + "bundle";
  const std::string prefix_ = directory_ + "/m";
};

TEST_F(BundleTest, ACrashAtAnyMomentLeavesTheOldCheckpointOrTheNew) {
  for (const int old_shards : {1, 2, 3}) {
    for (const int new_shards : {1, 2}) {
      const std::vector<int32_t> before(old_shards, 1);
      const std::vector<int32_t> after(new_shards, 2);
      for (int moment = 0; !Replace(old_shards, new_shards, moment, true).ok(); ++moment) {
        EXPECT_THAT(Versions(prefix_), AnyOf(before, after)) << moment;
        ASSERT_OK(SaveVersion(prefix_, new_shards, 2));
        EXPECT_EQ(Versions(prefix_), after) << moment;
      }
      EXPECT_EQ(Versions(prefix_), after);
    }
  }
}

TEST_F(BundleTest, AFullDiskAtAnyMomentLeavesOneCheckpointAndNothingElse) {
  int moment = 0;
  for (; !Replace(1, 1, moment, false).ok(); ++moment) {
    EXPECT_THAT(Versions(prefix_), ElementsAre(AnyOf(1, 2))) << moment;
    EXPECT_EQ(Names().size(), 2) << moment;
  }
  EXPECT_GT(moment, 4);
  EXPECT_THAT(Names(), UnorderedElementsAre("m.index", "m.data-00000-of-00001"));
}

TEST_F(BundleTest, ReplacingDeletesTheShardsThatNoLongerCount) {
  ASSERT_OK(Replace(3, 1, -1, false));
  EXPECT_THAT(Names(), UnorderedElementsAre("m.index", "m.data-00000-of-00001"));
}

TEST_F(BundleTest, CancellingLeavesNoFile) {
  {
    const Cancellation cancellation;
    ASSERT_OK_AND_ASSIGN(BundleWriter writer, BundleWriter::Create(prefix_, cancellation));
    cancellation.Cancel(Cancelled("stop"));
    EXPECT_ERROR(writer.Add("x", TensorSlice(Shape()), Tensor::Scalar(1)), kCancelled, "stop");
  }
  EXPECT_TRUE(Names().empty());
}

TEST_F(BundleTest, NoDamageGoesUnnoticed) {
  const std::vector<std::string> words = {"", "some", "words"};
  ASSERT_OK(Save(prefix_, "x", Tensor::Vector<std::string>(words)));
  for (const std::string& path : {BundleIndexPath(prefix_), BundleDataPath(prefix_, 0, 1)}) {
    std::ifstream file(path, std::ios::binary);
    const std::string sound(std::istreambuf_iterator<char>(file), {});
    for (size_t at = 0; at < sound.size(); ++at) {
      std::ofstream(path, std::ios::binary) << sound.substr(0, at);
      EXPECT_ERROR(Load(prefix_, "x"), kDataLoss, prefix_) << at;
      std::string flipped = sound;
      flipped[at] ^= '\x81';
      std::ofstream(path, std::ios::binary) << flipped;
      // An index has bytes that nothing reads.
      if (const absl::StatusOr<Tensor> value = Load(prefix_, "x"); value.ok()) {
        EXPECT_EQ(value->span<std::string>(), absl::MakeConstSpan(words)) << at;
      } else {
        EXPECT_ERROR(value, kDataLoss, prefix_) << at;
      }
    }
    std::ofstream(path, std::ios::binary) << sound;
  }
}

TEST_F(BundleTest, ReadsAnyBoxOfATensorThatWasSavedInQuarters) {
  constexpr int64_t kRows = 1300;  // A quarter is more than a piece.
  constexpr int64_t kColumns = 1000;
  const auto box = [&](int64_t row, int64_t rows, int64_t column, int64_t columns) {
    TensorSlice slice(Shape{kRows, kColumns});
    EXPECT_OK(slice.Restrict(0, row, rows));
    EXPECT_OK(slice.Restrict(1, column, columns));
    Tensor value = Tensor::Allocate(DataType::kInt32, slice.shape()).value();
    for (int64_t i = 0; i < rows; ++i) {
      int32_t* first = value.mutable_data<int32_t>() + i * columns;
      std::iota(first, first + columns, (row + i) * kColumns + column);
    }
    return std::pair(slice, value);
  };
  ASSERT_OK_AND_ASSIGN(BundleWriter writer, BundleWriter::Create(prefix_, Cancellation()));
  for (const int64_t row : {int64_t{0}, kRows / 2}) {
    for (const int64_t column : {int64_t{0}, kColumns / 2}) {
      const auto [slice, value] = box(row, kRows / 2, column, kColumns / 2);
      ASSERT_OK(writer.Add("x", slice, value));
    }
  }
  ASSERT_OK(writer.Finish());
  ASSERT_OK_AND_ASSIGN(BundleReader reader, BundleReader::Open(prefix_, Cancellation()));
  ASSERT_OK_AND_ASSIGN(const BundleReader::Stored stored, reader.Find("x"));
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 20; ++trial) {
    const int64_t row = below(kRows);
    const int64_t column = below(kColumns);
    const auto [slice, wanted] =
        box(row, below(kRows - row + 1), column, below(kColumns - column + 1));
    ASSERT_OK_AND_ASSIGN(const Tensor value, reader.Read(stored, slice));
    EXPECT_TRUE(value.span<int32_t>() == wanted.span<int32_t>()) << trial;
  }
}

}  // namespace
}  // namespace tensord
