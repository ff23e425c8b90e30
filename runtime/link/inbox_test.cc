#include "tensord/runtime/link/inbox.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class InboxTest : public testing::Test {
 protected:
  // Of a uint8 vector with four elements.
  absl::Status Deliver(TransferId id, int offset, std::string_view bytes) {
    auto piece = FromText<link::Piece>("dtype: DT_UINT8 dims: 4");
    piece.set_transfer(id);
    piece.set_offset(offset);
    piece.set_size(bytes.size());
    const auto at_once = [](size_t /*bytes*/, absl::FunctionRef<bool()> allocate) {
      allocate();
      return true;
    };
    ASSIGN_OR_RETURN(std::optional<LinkInbox::Arrival> begun, inbox_.BeginPiece(piece, at_once));
    if (!begun) return Internal("The piece waits");
    LinkInbox::Arrival arrival = *std::move(begun);
    EXPECT_EQ(arrival.destination.size, bytes.size());
    if (arrival.destination.next != nullptr) bytes.copy(arrival.destination.next, bytes.size());
    if (auto whole = inbox_.EndPiece(id, std::move(arrival))) {
      inbox_.Complete(id, *std::move(whole), /*sent_micros=*/77);
    }
    return absl::OkStatus();
  }
  std::optional<uint64_t> Expect(StepId step = 5) {
    return inbox_.Expect(step, {9, {}}, &sent_micros_, values_.emplace_back().callback());
  }
  std::string Value(int index) const { return {values_[index].get().value().data(), 4}; }

  LinkInbox inbox_;
  std::vector<LaterOr<Tensor>> values_;
  int64_t sent_micros_ = 0;
};

TEST_F(InboxTest, AssemblesPiecesThatContinueEachOther) {
  const TransferId id = Expect().value_or(99);
  ASSERT_OK(Deliver(id, 0, "ab"));
  EXPECT_FALSE(values_[0].ready());
  ASSERT_OK(Deliver(id, 2, "cd"));
  EXPECT_EQ(Value(0), "abcd");
  EXPECT_EQ(sent_micros_, 77);
  EXPECT_ERROR(Deliver(Expect().value_or(99), 1, "b"), kInvalidArgument, "does not continue");
  EXPECT_ERROR(Deliver(Expect().value_or(99), 0, "abcde"), kInvalidArgument, "does not continue");
}

TEST_F(InboxTest, HoldsAnEarlyTensorOnlyWhileItIsOffered) {
  for (const StepId step : {5, 6}) {
    inbox_.AddOffers(step, {9});
    ASSERT_OK(Deliver(OfferedTransfer(step, 9), 0, "abcd"));
  }
  EXPECT_FALSE(Expect(5));
  EXPECT_EQ(Value(0), "abcd");
  inbox_.DropOffers(6, {9});
  ASSERT_OK(Deliver(OfferedTransfer(6, 9), 0, "late"));
  EXPECT_TRUE(Expect(6));
  EXPECT_FALSE(values_[1].ready());
}

TEST_F(InboxTest, AWaitEndsWithItsSenderItsStepOrTheLink) {
  const TransferId failed = Expect(5).value_or(99);
  Expect(6);
  Expect(7);
  inbox_.Complete(failed, AsDerived(OutOfRange("why")));
  inbox_.Abandon(TransferOwner::Step(6), Cancelled("left"));
  inbox_.Close(Unavailable("lost"));
  EXPECT_FALSE(Expect(8));
  EXPECT_EQ(values_[0].get().status(), AsDerived(OutOfRange("why")));
  EXPECT_ERROR(values_[1].get(), kCancelled, "left");
  for (const int i : {2, 3}) EXPECT_ERROR(values_[i].get(), kUnavailable, "lost");
}

}  // namespace
}  // namespace tensord
