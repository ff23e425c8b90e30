#include "tensord/runtime/net/dialer.h"

#include <future>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/network_testing.h"

namespace tensord {
namespace {

// Stands in for the system's resolver. The threads of look-ups may outlast a test.
struct Names {
  Mutex mu;
  CondVar changed;
  absl::StatusOr<NumericAddresses> answer = Unavailable("no such host");
  bool is_stuck = false;
};

class DialerTest : public testing::Test {
 protected:
  ~DialerTest() override { Answer(Unavailable("The test is over")); }

  void Answer(absl::StatusOr<NumericAddresses> answer, bool is_stuck = false) const {
    MutexLock lock(names_->mu);
    names_->answer = std::move(answer);
    names_->is_stuck = is_stuck;
    names_->changed.NotifyAll();
  }
  std::future<absl::Status> Dial(const Cancellation& cancellation = {}) const {
    std::promise<absl::Status> promise;
    std::future<absl::Status> outcome = promise.get_future();
    dialer_->Dial(cancellation, [promise = std::move(promise)](const auto& stream) mutable {
      promise.set_value(stream.status());
    });
    return outcome;
  }
  // It also forces a look-up.
  bool HasMoved() const {
    return Await<bool>([&](const auto& done) { dialer_->CheckMoved({}, done); });
  }

  const Socket port_ = Socket::Listen("127.0.0.1:0").value();
  const std::string served_ = absl::StrCat("127.0.0.1:", port_.port());
  const std::string vacant_ = absl::StrCat("127.0.0.2:", port_.port());
  const std::shared_ptr<Names> names_ = std::make_shared<Names>();
  TestNetwork network_;
  const std::shared_ptr<Dialer> dialer_ =
      std::make_shared<Dialer>(network_, "task:1", [names = names_](std::string_view /*address*/) {
        MutexLock lock(names->mu);
        while (names->is_stuck) names->changed.Wait(names->mu);
        return names->answer;
      });
};

TEST_F(DialerTest, FollowsANameThatComesLateAndTriesEachOfItsAddresses) {
  EXPECT_ERROR(Dial().get(), kUnavailable, "no such host");
  Answer(NumericAddresses{vacant_});
  EXPECT_FALSE(HasMoved());
  EXPECT_ERROR(Dial().get(), kUnavailable, "refused");
  Answer(NumericAddresses{vacant_, vacant_, served_});
  EXPECT_FALSE(HasMoved());
  EXPECT_OK(Dial().get());
}

TEST_F(DialerTest, ALookUpThatHangsHoldsNoCallPastItsEnd) {
  Answer(NumericAddresses{served_}, /*is_stuck=*/true);
  const Cancellation cancellation;
  std::future<absl::Status> cancelled = Dial(cancellation);
  cancellation.Cancel(Aborted("enough"));
  EXPECT_ERROR(cancelled.get(), kAborted, "enough");
}

TEST_F(DialerTest, TheLastAddressesServeWhileTheResolverFailsOrHangs) {
  Answer(NumericAddresses{served_});
  ASSERT_OK(Dial().get());
  for (const bool is_stuck : {false, true}) {
    Answer(Unavailable("the resolver is down"), is_stuck);
    EXPECT_FALSE(HasMoved());
    EXPECT_OK(Dial().get());
  }
}

TEST_F(DialerTest, ANameHasMovedOnlyOnceItHasLeftAllItsAddresses) {
  Answer(NumericAddresses{served_});
  ASSERT_OK(Dial().get());
  Answer(NumericAddresses{vacant_, served_});
  EXPECT_FALSE(HasMoved());
  Answer(NumericAddresses{vacant_});
  EXPECT_TRUE(HasMoved());
}

}  // namespace
}  // namespace tensord
