#include "tensord/runtime/restart/state_folder.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/restart/chain_reader.h"
#include "tensord/runtime/restart/chain_writer.h"
#include "tensord/runtime/restart/roster_journal.h"

namespace tensord {
namespace {

constexpr std::string_view kTask = "/job:ps/replica:0/task:0";

class StateFolderTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(folder_, StateFolder::Open(directory_, kTask));
    ASSERT_OK(folder_->Claim());
  }

  const std::string directory_ =
      testing::TempDir() + "/" + testing::UnitTest::GetInstance()->current_test_info()->name();
  std::unique_ptr<StateFolder> folder_;
  std::mt19937 random_{19};
};

// Processes on different hosts, which no lock keeps apart.
TEST_F(StateFolderTest, OfThoseWhoRaceForAGenerationOneGetsIt) {
  folder_->Release();
  std::vector<std::unique_ptr<StateFolder>> rivals(8);
  for (auto& rival : rivals) {
    ASSERT_OK_AND_ASSIGN(rival, StateFolder::Open(directory_, kTask));
    rival->Release();
  }
  std::atomic<int> num_winners = 0;
  std::vector<std::thread> threads;
  threads.reserve(rivals.size());
  for (auto& rival : rivals) threads.emplace_back([&] { num_winners += rival->Claim().ok(); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(num_winners, 1);
}

TEST_F(StateFolderTest, ALateClaimFailsAlthoughItsNameIsFreeAgain) {
  folder_->Release();
  ASSERT_OK_AND_ASSIGN(const auto late, StateFolder::Open(directory_, kTask));
  late->Release();
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK_AND_ASSIGN(const auto next, StateFolder::Open(directory_, kTask));
    ASSERT_OK(next->Claim());
    next->DeleteIf([&](const auto& file) { return file.generation < next->generation(); });
  }
  EXPECT_ERROR(late->Claim(), kFailedPrecondition, "Another process");
}

TEST_F(StateFolderTest, AProcessThatHasASuccessorDeletesNothing) {
  folder_->Release();
  ASSERT_OK_AND_ASSIGN(const auto next, StateFolder::Open(directory_, kTask));
  ASSERT_OK(next->Claim());
  EXPECT_EQ(*folder_->FindSuccessor(), 2);
  folder_->DeleteIf([](const auto& /*file*/) { return true; });
  EXPECT_EQ(next->List()->size(), 2);
}

TEST_F(StateFolderTest, AChainGivesBackItsLatestTensorsHoweverTheyHaveChanged) {
  ChainWriter writer(*folder_, /*is_incremental=*/true);
  std::map<std::string, std::string> values = {{"steady", std::string(3'500'001, 's')}};
  int most_layers = 0;
  for (int round = 0; round < 60; ++round) {
    const std::string key = std::to_string(random_() % 4);
    std::string& value = values[key];
    if (random_() % 3 == 0) value.resize(random_() % (random_() % 2 == 0 ? 3000 : 2'200'000));
    for (int i = 0; i < 5 && !value.empty(); ++i) ++value[random_() % value.size()];
    if (random_() % 8 == 0) values.erase(key);

    writer.BeginLayer(2);
    std::map<uint64_t, std::string_view> expected;
    for (const auto& [name, bytes] : values) {
      const absl::Span<const uint8_t> span(reinterpret_cast<const uint8_t*>(bytes.data()),
                                           bytes.size());
      ASSERT_OK_AND_ASSIGN(const uint64_t id,
                           writer.Add(random_() % 2, name, Tensor::Vector(span)));
      expected[id] = bytes;
    }
    ASSERT_OK_AND_ASSIGN(const state::Chain chain, writer.EndLayer());
    most_layers = std::max(most_layers, chain.layers_size());
    ASSERT_OK_AND_ASSIGN(const BlobsById blobs, ReadChain(*folder_, chain, 3));
    ASSERT_EQ(blobs.size(), expected.size());
    for (const auto& [id, blob] : blobs) {
      ASSERT_TRUE(std::string_view(blob.data(), blob.num_bytes()) == expected[id]) << round;
    }
  }
  EXPECT_GT(most_layers, 3);
  EXPECT_LT(most_layers, 40);
}

TEST_F(StateFolderTest, AnyChangedByteOfAPartIsNoticed) {
  ChainWriter writer(*folder_, /*is_incremental=*/true);
  std::vector<uint8_t> value(2500);
  state::Chain chain;
  for (int layer = 0; layer < 2; ++layer, ++value.back()) {
    writer.BeginLayer(1);
    ASSERT_OK(writer.Add(0, "value", Tensor::Vector<uint8_t>(value)));
    ASSERT_OK_AND_ASSIGN(chain, writer.EndLayer());
  }
  const state::Chain::Part& part = chain.layers(1).parts(0);
  std::fstream file(folder_->PathOf(part.file()));
  const auto flip = [&](std::streamoff at) {
    const int byte = file.seekg(at).get();
    file.seekp(at).put(static_cast<char>(byte ^ 0x10)).flush();
  };
  for (std::streamoff at = 0; at < part.size(); flip(at++)) {
    flip(at);
    EXPECT_ERROR(ReadChain(*folder_, chain, 1), kDataLoss, part.file());
  }
  EXPECT_OK(ReadChain(*folder_, chain, 1));
}

TEST_F(StateFolderTest, AJournalFollowsItsRosterInFewFiles) {
  Roster roster;
  roster.Journal([] {});
  RosterJournal journal(*folder_, roster);
  const auto texts = [](const Roster::Entries& entries) {
    std::vector<std::string> all;
    for (const auto& [key, request] : entries) all.push_back(key.session + key.name + *request);
    return all;
  };
  for (int round = 0; round < 150; ++round) {
    const std::string session = std::to_string(random_() % 3);
    const Roster::Key graph{session, Roster::Kind::kGraph, std::to_string(random_() % 3)};
    if (random_() % 2 == 0) roster.Put({session}, "session");
    roster.Put(graph, std::string(random_() % 100'000, static_cast<char>(round)));
    if (random_() % 4 == 0) roster.Erase(graph);
    if (random_() % 9 == 0) roster.EraseSession(session);
    ASSERT_OK(journal.Write(roster.TakeChanges().entries));
    ASSERT_OK_AND_ASSIGN(const Roster::Entries read, RosterJournal::Read(*folder_, 1, 1));
    ASSERT_TRUE(texts(read) == texts(roster.entries())) << round;
  }
  EXPECT_LT(folder_->List()->size(), 75);
}

}  // namespace
}  // namespace tensord
