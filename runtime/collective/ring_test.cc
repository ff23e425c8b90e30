#include "tensord/runtime/collective/ring.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class RingTest : public testing::Test {
 protected:
  static Collective Part(Collective::Kind kind, int size, const std::vector<int>& input) {
    Collective part;
    part.kind = kind;
    part.group_size = size;
    part.dtype = DataType::kInt32;
    part.input = Tensor::Vector<int>(input);
    part.shape = part.input.shape();
    return part;
  }
  LaterOr<Tensor> Start(int rank, Collective part) {
    const MailboxId previous = mailbox_ids_[(rank + part.group_size - 1) % part.group_size];
    const RingPlace place{rank, 0,
                          [this, rank](int64_t message, Tensor value) {
                            sent_[rank] += value.num_elements();
                            mailboxes_->Put({mailbox_ids_[rank], message}, std::move(value));
                          },
                          [this, previous](int64_t message, DoneWith<Tensor> done) {
                            mailboxes_->Take({previous, message}, stop_, std::move(done));
                          },
                          stop_};
    LaterOr<Tensor> result;
    RunRing(pool_, std::move(part), place, result.callback());
    return result;
  }

  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();
  const MailboxId mailbox_ids_[3] = {mailboxes_->Open(), mailboxes_->Open(), mailboxes_->Open()};
  std::atomic<int64_t> sent_[3] = {};  // Publishes no other data.
  const Cancellation stop_;
  ThreadPool pool_{2};
};

TEST_F(RingTest, EachMemberOfALargeReductionSendsTheSameShare) {
  constexpr int kElements = 90'000;
  std::vector<LaterOr<Tensor>> results;
  for (int rank = 0; rank < 3; ++rank) {
    Collective part = Part(Collective::Kind::kReduce, 3, std::vector(kElements, rank + 2));
    part.merge = Collective::Merge::kMul;
    results.push_back(Start(rank, part));
  }
  for (int rank = 0; rank < 3; ++rank) {
    const auto product = results[rank].get().value().span<int>();
    EXPECT_EQ(std::count(product.begin(), product.end(), 24), kElements);
    EXPECT_EQ(sent_[rank], kElements / 3 * 4);
  }
}

TEST_F(RingTest, APieceOfTheWrongSizeStopsTheRing) {
  const auto first = Start(0, Part(Collective::Kind::kReduce, 2, {1}));
  EXPECT_ERROR(Start(1, Part(Collective::Kind::kReduce, 2, {1, 2})).get(), kInternal, "Want 2");
  EXPECT_ERROR(first.get(), kInternal, "Want 2");
}

}  // namespace
}  // namespace tensord
