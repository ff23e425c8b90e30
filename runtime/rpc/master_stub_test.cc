#include "tensord/runtime/rpc/master_stub.h"

#include <future>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/local_master.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

// Holds a step until the test ends it, whatever its caller does.
class SilentMaster final : public MasterInterface {
 public:
#define TENSORD_REFUSE(Name) \
  TENSORD_METHOD(Name) override { done(Unimplemented(#Name)); }
  TENSORD_PLAIN_MASTER_METHODS(TENSORD_REFUSE)
#undef TENSORD_REFUSE

  void RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
               RunStepResponseWrapper& response, Done done) override {
    cancellation = options.cancellation;
    end_step = [&request, &response, done = std::move(done)]() mutable {
      response.mutable_fields().set_status_error_message(request.fields().session_handle());
      done(absl::OkStatus());
    };
    called.set_value();
  }

  void RunCallable(const CallOptions& /*options*/,
                   const tensorflow::RunCallableRequest& /*request*/, std::vector<Tensor> feeds,
                   DoneWith<StepOutputs> done) override {
    done(StepOutputs{std::move(feeds)});
  }

  Cancellation cancellation;
  absl::AnyInvocable<void()> end_step;
  std::promise<void> called;
};

class MasterStubTest : public testing::Test {
 protected:
  // Nothing listens there, so only a local call can succeed.
  const std::string address_ = ReserveLoopbackAddress().value();
  SilentMaster master_;
  std::optional<LocalMaster> local_{std::in_place, address_, master_};
  const MasterStub stub_{"localhost" + address_.substr(address_.find(':')),
                         absl::InfiniteDuration()};
};

TEST_F(MasterStubTest, CallsALocalMasterOnlyWhileThereIsOne) {
  EXPECT_ERROR(stub_.Reset(stub_.Options(), {}), kUnimplemented, "Reset");
  local_.reset();
  EXPECT_ERROR(stub_.Reset(stub_.Options(), {}), kUnavailable, "");
}

TEST_F(MasterStubTest, ATimeoutHoldsAgainstASilentLocalMaster) {
  EXPECT_ERROR(stub_.RunStep(stub_.Options(10), {}), kDeadlineExceeded, "");
  EXPECT_TRUE(master_.cancellation.cancelled());
  master_.end_step();
}

TEST_F(MasterStubTest, AbandoningEndsALocalCallAndRefusesLaterOnes) {
  auto step = std::async(std::launch::async, [&] { return stub_.RunStep(stub_.Options(), {}); });
  master_.called.get_future().wait();
  stub_.Abandon(Cancelled("closed"));
  EXPECT_ERROR(step.get(), kCancelled, "closed");
  EXPECT_TRUE(master_.cancellation.cancelled());
  EXPECT_ERROR(stub_.Reset(stub_.Options(), {}), kCancelled, "closed");
  master_.end_step();
}

}  // namespace
}  // namespace tensord
