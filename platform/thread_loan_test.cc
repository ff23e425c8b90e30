#include "tensord/platform/thread_loan.h"

#include <future>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

class ThreadLoanTest : public testing::Test {
 protected:
  // Ends once the watch has replaced another thread, and so has looked at this one twice.
  void OutlastTheWatch() const {
    std::thread([this] {
      const ReplaceableReader reader(&watch_, [] {});
      const ThreadLoan loan;
      while (!ReplaceableReader::IsReplaced()) std::this_thread::yield();
    }).join();
  }

  std::promise<std::thread::id> replacement_;
  ThreadPool pool_{1};
  Timer timer_;
  const ReaderWatch watch_{timer_, pool_};
};

TEST_F(ThreadLoanTest, AReaderThatStaysLentIsReplacedOnceAndForGood) {
  const ReplaceableReader reader(&watch_,
                                 [this] { replacement_.set_value(std::this_thread::get_id()); });
  {
    const ThreadLoan loan;
    {
      const ThreadLoan nested;
    }
    EXPECT_NE(replacement_.get_future().get(), std::this_thread::get_id());
  }
  EXPECT_TRUE(ReplaceableReader::IsReplaced());
  const ThreadLoan later;
  OutlastTheWatch();
  EXPECT_TRUE(ReplaceableReader::IsReplaced());
}

TEST_F(ThreadLoanTest, AReaderThatIsSlowOutsideALoanStays) {
  const ReplaceableReader reader(&watch_, [] {});
  OutlastTheWatch();
  EXPECT_FALSE(ReplaceableReader::IsReplaced());
}

TEST_F(ThreadLoanTest, ARefusalHoldsForItsThreadAndScope) {
  {
    const NoThreadLoans refusal;
    EXPECT_FALSE(ThreadLoan::IsAllowed());
    EXPECT_TRUE(std::async(std::launch::async, ThreadLoan::IsAllowed).get());
  }
  EXPECT_TRUE(ThreadLoan::IsAllowed());
}

}  // namespace
}  // namespace tensord
