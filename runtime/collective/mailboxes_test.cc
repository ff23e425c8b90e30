#include "tensord/runtime/collective/mailboxes.h"

#include <cstdint>
#include <memory>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class MailboxesTest : public testing::Test {
 protected:
  LaterOr<Tensor> Take(int64_t message, const Cancellation& cancellation = {}) {
    LaterOr<Tensor> value;
    mailboxes_->Take({mailbox_id_, message}, cancellation, value.callback());
    return value;
  }

  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();
  const MailboxId mailbox_id_ = mailboxes_->Open();
};

TEST(MailAddress, OnlyItsOwnKeysParse) {
  const MailAddress parsed =
      MailAddress::FromKey(MailAddress{~0ULL, -1}.Key()).value_or(MailAddress());
  EXPECT_EQ(parsed.mailbox_id, ~0ULL);
  EXPECT_EQ(parsed.message, -1);
  for (const char* key : {"", "collective;1", "collective;1;2;3", "/job:a;1;2"}) {
    EXPECT_FALSE(MailAddress::FromKey(key)) << key;
  }
}

TEST_F(MailboxesTest, EitherSideMayComeFirstAndTheOwnerLearnsWhenAllIsTaken) {
  const auto early = Take(0);
  EXPECT_ERROR(Take(0).get(), kAborted, "asked for twice");
  for (int i = 0; i < 2; ++i) mailboxes_->Put({mailbox_id_, i}, Tensor::Scalar(i));
  EXPECT_EQ(early.get()->scalar<int>(), 0);
  Later<> emptied;
  mailboxes_->WhenEmpty(mailbox_id_, emptied.callback());
  EXPECT_FALSE(emptied.ready());
  EXPECT_EQ(Take(1).get()->scalar<int>(), 1);
  EXPECT_OK(emptied.get());
}

TEST_F(MailboxesTest, AWaitEndsByCancellationOrClosing) {
  const Cancellation cancellation;
  const auto cancelled = Take(0, cancellation);
  cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(cancelled.get(), kCancelled, "left");
  const auto waiting = Take(0);
  mailboxes_->Close(mailbox_id_, Internal("broken"));
  EXPECT_ERROR(waiting.get(), kAborted, "broken");
  mailboxes_->Put({mailbox_id_, 0}, Tensor::Scalar(1));
  EXPECT_ERROR(Take(0).get(), kAborted, "it has failed");
  EXPECT_EQ(mailboxes_->num_open(), 0);
}

}  // namespace
}  // namespace tensord
