// Saves that fail at every moment, and saves that overlap at every moment.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/io/bundle_merging.h"
#include "tensord/lib/io/bundle_parts.h"
#include "tensord/lib/io/bundle_publishing.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/io/killed_saves.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/prefix_lock.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::IsEmpty;
using Bytes = std::shared_ptr<std::string>;
using Action = std::function<absl::Status()>;

// Objects in memory. Its two schemes stand for two hosts, whose locks do not see each other.
struct Store {
  std::map<std::string, Bytes> files;
  bool has_links = true;
  int64_t bytes_written = 0;
  // Gets each call, to make or not.
  std::function<absl::Status(const Action&)> intercept;

  absl::Status Call(const Action& action) const { return intercept ? intercept(action) : action(); }
} store;

class StoredFile : public ReadableFile, public WritableFile {
 public:
  explicit StoredFile(Bytes bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer) const override {
    RETURN_IF_ERROR(store.Call(absl::OkStatus));
    return offset > bytes_->size() ? 0 : bytes_->copy(buffer.data(), buffer.size(), offset);
  }
  absl::Status Append(std::string_view bytes) override {
    return store.Call([&] {
      *bytes_ += bytes;
      store.bytes_written += static_cast<int64_t>(bytes.size());
      return absl::OkStatus();
    });
  }
  absl::Status Sync() override { return store.Call(absl::OkStatus); }
  absl::Status Close() override { return store.Call(absl::OkStatus); }

 private:
  const Bytes bytes_;
};

class StoreFileSystem : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path) override {
    Bytes found;
    RETURN_IF_ERROR(With(path, [&](const Bytes& bytes) { found = bytes; }));
    return std::make_unique<StoredFile>(found);
  }
  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    FileStat stat;
    RETURN_IF_ERROR(With(path, [&](const Bytes& bytes) { stat.size = bytes->size(); }));
    return stat;
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path) override {
    RETURN_IF_ERROR(store.Call(absl::OkStatus));
    return std::make_unique<StoredFile>(store.files[Key(path)] = std::make_shared<std::string>());
  }
  absl::Status Rename(std::string_view from, std::string_view to) override {
    return With(from, [&](const Bytes& bytes) {
      store.files[Key(to)] = bytes;
      store.files.erase(Key(from));
    });
  }
  absl::Status Link(std::string_view from, std::string_view to) override {
    if (!store.has_links) return FileSystem::Link(from, to);
    if (store.files.count(Key(to)) > 0) return AlreadyExists(to);
    return With(from, [&](const Bytes& bytes) { store.files[Key(to)] = bytes; });
  }
  absl::Status Delete(std::string_view path) override {
    if (deletes_always_work)
      return store.files.erase(Key(path)) ? absl::OkStatus() : NotFound(path);
    return With(path, [&](const Bytes& /*bytes*/) { store.files.erase(Key(path)); });
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override {
    std::vector<std::string> names;
    for (const auto& [key, bytes] : store.files) {
      if (Dirname(key) == Key(path)) names.emplace_back(Basename(key));
    }
    return names;
  }

  static inline bool deletes_always_work = false;

 private:
  static std::string Key(std::string_view path) {
    return std::string(path.substr(path.find("://") + 3));
  }
  static absl::Status With(std::string_view path, const std::function<void(const Bytes&)>& use) {
    return store.Call([&] {
      const auto found = store.files.find(Key(path));
      if (found == store.files.end()) return NotFound(path);
      use(found->second);
      return absl::OkStatus();
    });
  }
};
TENSORD_REGISTER_FILE_SYSTEM(StoreFileSystem, "here");
TENSORD_REGISTER_FILE_SYSTEM(StoreFileSystem, "there");

constexpr std::string_view kPrefix = "here://d/m";
constexpr int64_t kLarge = 1'200'000;  // Elements: too many to be copied.

// Saves a tensor that is named after `shard` and filled with the step's id.
absl::Status Save(std::string_view prefix, int shard, const SaveStamp& save, int64_t size = 1) {
  const Tensor value = Tensor::Vector<int32_t>(std::vector<int32_t>(size, save.step_id()));
  ASSIGN_OR_RETURN(BundleWriter writer, BundleWriter::Create(prefix, Cancellation(), save));
  RETURN_IF_ERROR(writer.Add(absl::StrCat(shard), TensorSlice(value.shape()), value));
  return writer.Finish();
}

std::string Part(int shard, int count, std::string_view scheme = "here") {
  return absl::StrCat(scheme, "://d/m_temp/part-", shard, "-of-", count);
}

absl::Status Merge(int count, int64_t step) {
  std::vector<std::string> parts(count);
  for (int shard = 0; shard < count; ++shard) parts[shard] = Part(shard, count);
  return MergeBundles(parts, kPrefix, {Cancellation(), step});
}

// As the ops do. No parts means a save that is not sharded.
absl::Status SaveStep(int parts, int64_t step, int64_t size = 1) {
  if (parts == 0) return Save(kPrefix, 0, NewSaveStamp(step), size);
  absl::Status status;
  for (int shard = 0; shard < parts && status.ok(); ++shard) {
    status = Save(Part(shard, parts), shard, NewSaveStamp(step), size);
  }
  if (status.ok()) status = Merge(parts, step);
  if (!status.ok()) {
    DeleteBundleParts(Part(0, parts), NewSaveStamp(step), Leftovers::kFinishedInAnyStep);
  }
  return status;
}

// The step of each tensor, or -1 for one that is damaged.
std::vector<int> Steps(std::string_view prefix = kPrefix) {
  std::vector<int> steps;
  absl::StatusOr<BundleReader> reader = BundleReader::Open(prefix, Cancellation());
  while (reader.ok()) {
    const auto stored = reader->Find(absl::StrCat(steps.size()));
    if (!stored.ok()) break;
    const absl::StatusOr<Tensor> value = reader->Read(*stored, TensorSlice(stored->shape));
    steps.push_back(value.ok() ? value->span<int32_t>().back() : -1);
  }
  return steps;
}

std::vector<std::string> Names() {
  std::vector<std::string> names;
  names.reserve(store.files.size());
  for (const auto& [key, bytes] : store.files) names.push_back(key);
  return names;
}

enum class Fault { kRefusal, kErrorAfterSuccess, kCrash };

// `old_parts` is negative for no earlier checkpoint.
void FailAtEveryCall(Fault fault, bool has_links, int old_parts, int new_parts, int64_t size) {
  SCOPED_TRACE(absl::StrCat("fault ", fault, ", links ", has_links, ", from ", old_parts, " to ",
                            new_parts, " parts of ", size));
  const std::vector<int> before(old_parts < 0 ? 0 : std::max(old_parts, 1), 1);
  const std::vector<int> after(std::max(new_parts, 1), 2);
  store = {{}, has_links};
  if (old_parts >= 0) {
    ASSERT_OK(SaveStep(old_parts, 1));
  }
  const Store start = store;
  const std::vector<std::string> old_names = Names();
  StoreFileSystem::deletes_always_work = fault != Fault::kCrash;
  for (int failing = 0;; ++failing) {
    store = start;
    int calls = 0;
    store.intercept = [&](const Action& action) {
      const int call = calls++;
      if (call < failing || (call > failing && fault != Fault::kCrash)) return action();
      if (fault == Fault::kErrorAfterSuccess) action().IgnoreError();
      return Unavailable("injected");
    };
    const absl::Status saved = SaveStep(new_parts, 2, size);
    store.intercept = nullptr;
    ASSERT_THAT(Steps(), AnyOf(saved.ok() ? after : before, after)) << failing << saved;
    if (fault != Fault::kCrash && Steps() == before) {
      ASSERT_EQ(Names(), old_names) << failing;
    }
    if (fault == Fault::kRefusal && !saved.ok()) {
      ASSERT_EQ(Steps(), before) << failing;
    }
    ASSERT_OK(SaveStep(new_parts, 3));
    ASSERT_EQ(Steps(), std::vector<int>(after.size(), 3)) << failing;
    if (calls <= failing) return;  // Nothing failed.
  }
}

TEST(BundlePublishing, AnyFaultLeavesTheOldCheckpointOrTheNew) {
  for (const Fault fault : {Fault::kRefusal, Fault::kErrorAfterSuccess, Fault::kCrash}) {
    for (const bool has_links : {true, false}) {
      for (const int old_parts : {-1, 0, 2, 3}) {
        for (const int new_parts : {0, 1, 2}) {
          FailAtEveryCall(fault, has_links, old_parts, new_parts, /*size=*/1);
        }
      }
    }
    FailAtEveryCall(fault, /*has_links=*/false, 0, 0, kLarge);
  }
}

TEST(BundlePublishing, TheOldShardsStayUntilARenameOfTheIndexHasBeenSynced) {
  for (const int failures : {1, 2}) {
    store = {};
    ASSERT_OK(SaveStep(2, 1));
    const std::map<std::string, Bytes> before = store.files;
    int left = failures;
    store.intercept = [&](const Action& action) {
      const Bytes index = store.files["d/m.index"];
      const absl::Status status = action();
      return store.files["d/m.index"] != index && left-- > 0 ? Unavailable("not synced") : status;
    };
    EXPECT_EQ(SaveStep(0, 2).ok(), failures == 1);
    store.intercept = nullptr;
    EXPECT_THAT(Steps(), ElementsAre(2));
    if (failures == 1) {
      EXPECT_THAT(Names(), ElementsAre("d/m.data-00000-of-00001", "d/m.index"));
    } else {
      store.files["d/m.index"] = before.at("d/m.index");  // As after a crash.
      EXPECT_THAT(Steps(), ElementsAre(1, 1));
    }
  }
}

TEST(BundlePublishing, AReplacedCheckpointHasTheUsualNamesWhereThatIsCheap) {
  for (const auto& [has_links, size] : {std::pair<bool, int64_t>{true, kLarge}, {false, 1}}) {
    store = {{}, has_links};
    for (const int parts : {3, 1, 0}) {
      ASSERT_OK(SaveStep(parts, 1, size));
    }
    EXPECT_THAT(Names(), ElementsAre("d/m.data-00000-of-00001", "d/m.index"));
  }
}

TEST(BundlePublishing, WithoutLinksALargeCheckpointIsStillWrittenOnce) {
  store = {{}, /*has_links=*/false};
  ASSERT_OK(SaveStep(0, 1, kLarge));
  ASSERT_OK(SaveStep(0, 2, kLarge));
  EXPECT_THAT(Names(),
              ElementsAre("d/m.data-00000-of-00002", "d/m.data-00001-of-00002", "d/m.index"));
  EXPECT_THAT(Steps(), ElementsAre(2));
  ASSERT_OK(SaveStep(0, 3, kLarge));
  EXPECT_THAT(Names(), ElementsAre("d/m.data-00000-of-00001", "d/m.index"));
  EXPECT_LT(store.bytes_written, 3 * kLarge * sizeof(int32_t) + 1000);
}

TEST(BundlePublishing, AFailedMergeLeavesOrdinaryCheckpointsWhole) {
  const std::vector<std::string> sources = {"here://d/a", "here://d/b"};
  StoreFileSystem::deletes_always_work = true;
  int failures = 0;
  for (int failing = 0, calls = 1; failing < calls; ++failing) {
    store = {};
    for (const int shard : {0, 1}) ASSERT_OK(Save(sources[shard], shard, NewSaveStamp(1)));
    const std::vector<std::string> names = Names();
    calls = 0;
    store.intercept = [&](const Action& action) {
      return calls++ == failing ? Unavailable("injected") : action();
    };
    const absl::Status merged = MergeBundles(sources, kPrefix);
    store.intercept = nullptr;
    calls = std::max(calls, merged.ok() ? 0 : failing + 2);
    if (merged.ok()) continue;
    ++failures;
    ASSERT_EQ(Names(), names) << failing;
  }
  EXPECT_GT(failures, 20);
}

TEST(BundlePublishing, AMergeNeverTakesThePartThatAnotherHostWritesMeanwhile) {
  StoreFileSystem::deletes_always_work = false;
  int refusals = 0;
  for (int moment = 0, calls = 1; moment < calls; ++moment) {
    store = {};
    ASSERT_OK(SaveStep(2, 1));
    for (const int shard : {0, 1}) ASSERT_OK(Save(Part(shard, 2), shard, NewSaveStamp(2)));
    calls = 0;
    store.intercept = [&](const Action& action) {
      if (calls++ == moment) {
        EXPECT_OK(Save(Part(0, 2, "there"), 0, NewSaveStamp(3)));
      }
      return action();
    };
    const absl::Status merged = Merge(2, 2);
    store.intercept = nullptr;
    ASSERT_EQ(Steps(), std::vector<int>(2, merged.ok() ? 2 : 1)) << moment;
    refusals += absl::IsAborted(merged) ? 1 : 0;
  }
  EXPECT_GT(refusals, 10);
}

TEST(PrefixLock, TwoHostsNeverHoldItAtOnce) {
  const Cancellation impatient;
  impatient.Cancel(Cancelled("It is taken"));
  StoreFileSystem::deletes_always_work = false;
  int wins[2] = {};
  for (int moment = 0; moment < 10; ++moment) {
    store = {};
    absl::StatusOr<std::unique_ptr<PrefixLock>> other = Cancelled("Not tried");
    int calls = 0;
    store.intercept = [&](const Action& action) {
      if (calls++ == moment) other = PrefixLock::Acquire("there://d/m", impatient);
      return action();
    };
    const auto own = PrefixLock::Acquire(kPrefix, impatient);
    store.intercept = nullptr;
    if (calls <= moment) other = PrefixLock::Acquire("there://d/m", impatient);
    ASSERT_NE(own.ok(), other.ok()) << moment;
    ++wins[own.ok() ? 0 : 1];
  }
  EXPECT_THAT(wins, testing::Each(testing::Gt(0)));
  EXPECT_THAT(Names(), IsEmpty());
}

TEST(PrefixLock, ASaveThatHasLostItLeavesItsSuccessorAlone) {
  store = {};
  ASSERT_OK(Save(kPrefix, 1, NewSaveStamp(1)));
  ASSERT_OK_AND_ASSIGN(const auto slow, PrefixLock::Acquire(kPrefix, Cancellation()));
  store.files["d/late"] = std::make_shared<std::string>("late");
  const auto stall = [&] {
    EXPECT_OK(PrefixLock::Acquire("there://d/m", Cancellation(), std::chrono::milliseconds(1)));
    store.files["d/m.data-00000-of-00002"] = std::make_shared<std::string>("the successor's");
    return absl::OkStatus();
  };
  EXPECT_ERROR(
      PublishBundle(kPrefix, *slow, {}, {"here://d/late"}, UnpublishedShards::kDelete, stall),
      kAborted, "took too long");
  EXPECT_THAT(Names(), testing::Contains(testing::EndsWith("m.data-00000-of-00002")));
}

TEST(PrefixLock, TheFileOfAHostThatDiedIsDeletedInTheEnd) {
  store = {};
  store.files["d/m.lock.tempstate1_2"] = std::make_shared<std::string>();
  ASSERT_OK(PrefixLock::Acquire(kPrefix, Cancellation(), std::chrono::milliseconds(1)));
  EXPECT_THAT(Names(), IsEmpty());
}

TEST(BundleParts, ASaveThatEndsLateLeavesItsSuccessorAlone) {
  store = {};
  const SaveStamp late = NewSaveStamp(1);
  ASSERT_OK(Save(Part(1, 2), 1, NewSaveStamp(1)));
  for (const int shard : {0, 1}) ASSERT_OK(Save(Part(shard, 2), shard, NewSaveStamp(2)));
  EXPECT_ERROR(Save(Part(0, 2), 0, late), kAborted, "began later");
  EXPECT_ERROR(Merge(2, 1), kAborted, "Another save");
  for (const Leftovers leftovers :
       {Leftovers::kFinishedInStep, Leftovers::kAllOfStep, Leftovers::kFinishedInAnyStep}) {
    DeleteBundleParts(Part(0, 2), late, leftovers);
  }
  ASSERT_OK(Merge(2, 2));
  EXPECT_THAT(Steps(), ElementsAre(2, 2));
}

TEST(BundleParts, TheUnfinishedFilesOfAStepCanBeDeleted) {
  store = {};
  ASSERT_OK(Save(Part(0, 2), 0, NewSaveStamp(1)));
  const auto killed = BundleWriter::Create(Part(1, 2), Cancellation(), NewSaveStamp(1));
  {
    const auto next = BundleWriter::Create(Part(1, 2), Cancellation(), NewSaveStamp(10));
    DeleteBundleParts(Part(0, 2), NewSaveStamp(1), Leftovers::kAllOfStep);
    EXPECT_EQ(Names().size(), 1);
  }
  EXPECT_THAT(Names(), IsEmpty());
}

// A stamp from a process of another host, so many days ago.
SaveStamp StampFromAfar(int64_t step, int days) {
  SaveStamp save = NewSaveStamp(step);
  save.set_process(save.process() ^ uint64_t{1} << 40);
  save.set_number(save.number() - (static_cast<uint64_t>(days) << 40));
  return save;
}

void AddStagedFile(const std::string& destination, const SaveStamp& save) {
  const FileOwner owner = OwnerOf(save);
  store.files[absl::StrFormat("%s.tempstate%s_%012x%04x00000000", destination, StagingTag(save),
                              owner.process, owner.day)] = std::make_shared<std::string>();
}

void Sweep(std::string_view prefix, int64_t step = 99) {
  store.files["d/m_temp"] =
      std::make_shared<std::string>();  // So that a listing has the directory.
  SweepKilledSaves(prefix, NewSaveStamp(step), Cancellation());
  store.files.erase("d/m_temp");
}

TEST(KilledSaves, OneGoneWriterEndsAllThePartsOfItsStep) {
  for (const int days : {1, 2}) {
    store = {};
    ASSERT_OK(Save(Part(0, 2), 0, NewSaveStamp(1)));
    AddStagedFile("d/m_temp/part-1-of-2.data-00000-of-00001", StampFromAfar(1, days));
    Sweep("here://d/next");
    EXPECT_EQ(Names().size(), days == 2 ? 0 : 3);
  }
}

TEST(KilledSaves, ATaskWhoseClockIsBehindKeepsItsFilesOfTheSameStep) {
  store = {};
  AddStagedFile("d/m_temp/part-1-of-2.data-00000-of-00001", StampFromAfar(1, 400));
  Sweep(Part(0, 2), /*step=*/1);
  EXPECT_EQ(Names().size(), 1);
}

TEST(KilledSaves, OnlyTheSaversOwnFoldersHoldParts) {
  EXPECT_TRUE(IsBundlePart("d/m_temp/part-00000-of-00002"));
  EXPECT_TRUE(IsBundlePart("d/m_temp_0123456789abcdef0123456789abcdef/part-00000-of-00002"));
  EXPECT_FALSE(IsBundlePart("runs/lr_temp0.7/part-00000-of-00002"));
  EXPECT_FALSE(IsBundlePart("my_template/part-00000-of-00002"));
}

TEST(KilledSaves, ARetryKeepsItsParts) {
  store = {};
  ASSERT_OK(Save(Part(1, 2), 1, StampFromAfar(1, 2)));
  ASSERT_OK(Save(Part(0, 2), 0, NewSaveStamp(2)));
  Sweep(Part(1, 2));
  EXPECT_EQ(Names().size(), 4);
  Sweep("here://d/next");
  EXPECT_THAT(Names(), testing::Each(testing::HasSubstr("part-0")));
  ASSERT_OK(Save(Part(1, 2), 1, NewSaveStamp(2)));
  ASSERT_OK(Merge(2, 2));
}

TEST(KilledSaves, ShardsThatNoIndexLeadsToGoAndTheCheckpointStays) {
  store = {};
  ASSERT_OK(SaveStep(0, 1));
  const std::vector<std::string> before = Names();
  store.files["d/m.data-00000-of-00002"] = std::make_shared<std::string>();
  AddStagedFile("d/m.index", StampFromAfar(2, 2));
  Sweep("here://d/next");
  EXPECT_EQ(Names(), before);
}

}  // namespace
}  // namespace tensord
