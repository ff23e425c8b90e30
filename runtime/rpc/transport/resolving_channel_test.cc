#include "tensord/runtime/rpc/transport/resolving_channel.h"

#include <future>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

using Result = absl::StatusOr<ResolvingChannel::Channel>;

// Stands in for the system's resolver. The threads of look-ups may outlast a test.
struct Names {
  Mutex mu;
  CondVar changed;
  absl::StatusOr<NumericAddresses> answer = Unavailable("no such host");
  bool is_stuck = false;
  int num_asked = 0;
};

// gRPC starts no server without one.
void AddAnyMethod(GrpcService& methods) {
  methods.AddRaw("/test/Echo",
                 [](const auto& /*options*/, const auto& bytes, auto done) { done(bytes); });
}

class ResolvingChannelTest : public testing::Test {
 protected:
  ~ResolvingChannelTest() override { Answer(Unavailable("The test is over")); }

  void Answer(absl::StatusOr<NumericAddresses> answer, bool is_stuck = false) const {
    MutexLock lock(names_->mu);
    names_->answer = std::move(answer);
    names_->is_stuck = is_stuck;
    names_->changed.NotifyAll();
  }
  void AwaitLookUps(int count) const {
    MutexLock lock(names_->mu);
    while (names_->num_asked < count) names_->changed.Wait(names_->mu);
  }
  std::future<Result> Get(bool wait_for_task, const Cancellation& cancellation = {},
                          absl::Duration timeout = absl::InfiniteDuration()) const {
    std::promise<Result> promise;
    std::future<Result> result = promise.get_future();
    channel_->Get(
        {cancellation, Deadline(timeout), wait_for_task},
        [promise = std::move(promise)](const Result& got) mutable { promise.set_value(got); });
    return result;
  }
  bool HasMoved() const {
    return Await<bool>([&](const auto& done) { channel_->CheckMoved(done); });
  }

  const std::string served_ = ReserveLoopbackAddress().value();
  const std::string vacant_ = ReserveLoopbackAddress().value();
  const ScopedService service_{served_, AddAnyMethod, Transport::kHttp2};
  const std::shared_ptr<Names> names_ = std::make_shared<Names>();
  const Cancellation lost_;
  const std::shared_ptr<ResolvingChannel> channel_ =
      std::make_shared<ResolvingChannel>("task:1", grpc::InsecureChannelCredentials(), lost_,
                                         [names = names_](std::string_view /*address*/) {
                                           MutexLock lock(names->mu);
                                           ++names->num_asked;
                                           names->changed.NotifyAll();
                                           while (names->is_stuck) names->changed.Wait(names->mu);
                                           return names->answer;
                                         });
};

TEST_F(ResolvingChannelTest, AWaitingCallFollowsANameThatComesLateAndThenMoves) {
  std::future<Result> waiting = Get(/*wait_for_task=*/true);
  EXPECT_ERROR(Get(/*wait_for_task=*/false).get(), kUnavailable, "no such host");
  Answer(NumericAddresses{vacant_});
  AwaitLookUps(2);
  Answer(NumericAddresses{"[::1]:" + vacant_.substr(vacant_.rfind(':') + 1), served_});
  EXPECT_EQ(waiting.get().value()->GetState(false), GRPC_CHANNEL_READY);
}

TEST_F(ResolvingChannelTest, ALookUpThatHangsHoldsNoCallPastItsEnd) {
  Answer(NumericAddresses{served_}, /*is_stuck=*/true);
  const Cancellation cancellation;
  std::future<Result> cancelled = Get(false, cancellation);
  std::future<Result> dropped = Get(true);
  EXPECT_ERROR(Get(false, {}, absl::Milliseconds(5)).get(), kDeadlineExceeded, "");
  cancellation.Cancel(Aborted("enough"));
  EXPECT_ERROR(cancelled.get(), kAborted, "enough");
  lost_.Cancel(Unavailable("stopping"));
  EXPECT_ERROR(dropped.get(), kUnavailable, "stopping");
}

TEST_F(ResolvingChannelTest, ANameHasMovedOnlyOnceItHasLeftAllItsAddresses) {
  Answer(NumericAddresses{served_});
  ASSERT_OK(Get(true).get());
  Answer(NumericAddresses{vacant_, served_});
  EXPECT_FALSE(HasMoved());
  Answer(Unavailable("no such host"));
  EXPECT_FALSE(HasMoved());
  Answer(NumericAddresses{vacant_});
  EXPECT_TRUE(HasMoved());
}

}  // namespace
}  // namespace tensord
