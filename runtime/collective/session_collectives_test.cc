// Runs whole groups in one process, over workers that have nothing but collectives.
#include "tensord/runtime/collective/session_collectives.h"

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/collective/group_leader.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using testing::ElementsAre;
using Kind = Collective::Kind;
using Numbers = std::vector<int64_t>;

class FakeTask final : public WorkerInterface {
 public:
  void GetStatus(const CallOptions& /*options*/, tf::GetStatusRequest /*request*/,
                 DoneWith<tf::GetStatusResponse> done) override {
    if (dead) return done(Unavailable("refused"));
    tf::GetStatusResponse response;
    response.add_device_attributes();
    response.set_tensord_link_version(stock ? 0 : 1);
    done(response);
  }
  TENSORD_METHOD(CompleteGroup) override {
    leader->CompleteGroup(options.cancellation, request, std::move(done));
  }
  TENSORD_METHOD(CompleteInstance) override {
    leader->CompleteInstance(options.cancellation, std::move(request), std::move(done));
  }
  void RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override {
    if (cut_off) return done(Unavailable("reset"));
    mailboxes->Take(*MailAddress::FromKey(request.rendezvous_key()), options.cancellation,
                    [done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
                      if (!value.ok()) return done(value.status());
                      done(ReceivedTensor{*std::move(value)});
                    });
  }

#define TENSORD_UNUSED(Name) \
  TENSORD_METHOD(Name) override { done(Unimplemented(#Name)); }
  TENSORD_UNUSED(CreateWorkerSession)
  TENSORD_UNUSED(DeleteWorkerSession)
  TENSORD_UNUSED(RegisterGraph)
  TENSORD_UNUSED(DeregisterGraph)
  TENSORD_UNUSED(CleanupGraph)
  TENSORD_UNUSED(CleanupAll)
  TENSORD_UNUSED(Logging)
  TENSORD_UNUSED(GetStepSequence)
#undef TENSORD_UNUSED
  void RunGraph(const CallOptions& /*options*/, const RunGraphRequestWrapper& /*request*/,
                RunGraphResponseWrapper& /*response*/, Done done) override {
    done(Unimplemented("RunGraph"));
  }

  const std::shared_ptr<GroupLeader> leader = std::make_shared<GroupLeader>();
  const std::shared_ptr<Mailboxes> mailboxes = std::make_shared<Mailboxes>();
  std::atomic<bool> stock = false;
  std::atomic<bool> dead = false;
  std::atomic<bool> cut_off = false;
};

Collective Part(Kind kind, int group_size, const Numbers& input) {
  Collective part;
  part.kind = kind;
  part.group_key = part.group_size = group_size;
  part.dtype = DataType::kInt64;
  part.input = Tensor::Vector<int64_t>(input);
  part.shape = part.input.shape();
  return part;
}

class CollectivesTest : public testing::Test {
 protected:
  static constexpr int kTasks = 3;
  using Result = std::future<absl::StatusOr<Numbers>>;

  CollectivesTest() {
    TaskAddresses addresses;
    for (int i = 0; i < kTasks; ++i) addresses[TaskName("w", i)] = absl::StrCat(i);
    const auto dial = [this](const std::string& address) {
      return std::shared_ptr<WorkerInterface>(&tasks_[std::stoi(address)], [](auto* /*task*/) {});
    };
    for (int i = 0; i < kTasks; ++i) {
      auto workers = std::make_shared<WorkerCache>(addresses, TaskName("w", i), tasks_[i], dial);
      sessions_.emplace_back(
          timer_, SessionCollectives::Options{absl::StrCat("session", i), workers,
                                              tasks_[i].mailboxes, absl::Milliseconds(1)});
    }
  }

  ~CollectivesTest() override {
    timer_.Stop();
    for (const FakeTask& task : tasks_) EXPECT_EQ(task.mailboxes->num_open(), 0);
  }

  // Members are numbered across the tasks first: member 3 is the second device of task 0.
  Result Start(int member, Collective part, const Cancellation& cancellation = {}) {
    const int task = member % kTasks;
    const Device& device = devices_.emplace_back(
        Device{absl::StrCat(TaskName("w", task), "/device:CPU:", member / kTasks)});
    const StepContext& step = steps_.emplace_back(StepContext{member, &pool_, cancellation});
    if (member >= kTasks) steps_.back().id = task;
    const Context& context = contexts_.emplace_back(step, device, absl::Span<Tensor>(),
                                                    absl::Span<Tensor>(), Context::Position());
    auto promise = std::make_shared<std::promise<absl::StatusOr<Numbers>>>();
    sessions_[task].Run(context, std::move(part), [promise](const absl::StatusOr<Tensor>& result) {
      if (!result.ok()) return promise->set_value(result.status());
      promise->set_value(Numbers(result->span<int64_t>().begin(), result->span<int64_t>().end()));
    });
    return promise->get_future();
  }

  Result Sum(int member, int64_t value, const Cancellation& cancellation = {}) {
    return Start(member, Part(Kind::kReduce, 2, {value}), cancellation);
  }

  FakeTask tasks_[kTasks];
  Timer timer_;
  std::deque<SessionCollectives> sessions_;
  std::deque<Device> devices_;
  std::deque<StepContext> steps_;
  std::deque<Context> contexts_;
  ThreadPool pool_{2};
};

TEST_F(CollectivesTest, ReducesAnySizeInAnyGroup) {
  for (const int size : {1, 2, 5}) {
    for (const int elements : {0, 1, 3, 50'001}) {
      std::vector<Result> results;
      Numbers input(elements);
      for (int member = 0; member < size; ++member) {
        std::iota(input.begin(), input.end(), 2 * member);
        Collective part = Part(Kind::kReduce, size, input);
        part.divides = true;
        results.push_back(Start(member, part));
      }
      std::iota(input.begin(), input.end(), size - 1);
      for (Result& result : results)
        EXPECT_TRUE(result.get().value() == input) << size << " " << elements;
    }
  }
}

TEST_F(CollectivesTest, GathersInTheOrderOfDeviceNames) {
  std::vector<Result> results;
  for (const int member : {2, 3, 1, 0})
    results.push_back(Start(member, Part(Kind::kGather, 4, {member, 9})));
  for (Result& result : results)
    EXPECT_THAT(result.get().value(), ElementsAre(0, 9, 3, 9, 1, 9, 2, 9));
}

TEST_F(CollectivesTest, BroadcastsManyPiecesFromAnyRank) {
  Numbers data(600'000);
  std::iota(data.begin(), data.end(), 0);
  std::vector<Result> results;
  for (int member = 0; member < 3; ++member) {
    Collective part = Part(Kind::kBroadcast, 3, data);
    if (member != 1) part.input.Reset();
    results.push_back(Start(member, part));
  }
  for (Result& result : results) EXPECT_TRUE(result.get().value() == data);
}

TEST_F(CollectivesTest, AMemberThatGivesUpLeavesTheNextExecutionClean) {
  const Cancellation cancellation;
  Result cancelled = Sum(0, 100, cancellation);
  cancellation.Cancel(Cancelled("closed"));
  EXPECT_ERROR(cancelled.get(), kCancelled, "closed");
  Collective impatient = Part(Kind::kReduce, 2, {200});
  impatient.timeout = absl::Milliseconds(1);
  EXPECT_ERROR(Start(1, impatient).get(), kDeadlineExceeded, "timed out");
  Result first = Sum(0, 1);
  EXPECT_THAT(Sum(1, 2).get().value(), ElementsAre(3));
  EXPECT_THAT(first.get().value(), ElementsAre(3));
}

TEST_F(CollectivesTest, AFailureInTheRingReachesEveryMember) {
  tasks_[0].cut_off = true;
  for (const Kind kind : {Kind::kReduce, Kind::kBroadcast}) {
    std::vector<Result> results;
    for (int member = 0; member < 3; ++member) {
      Collective part = Part(kind, 3, {1});
      if (kind == Kind::kBroadcast && member != 0) part.input.Reset();
      results.push_back(Start(member, part));
    }
    EXPECT_ERROR(results[0].get(), kAborted, "Lost the collective's member");
    EXPECT_ERROR(results[1].get(), kUnavailable, "task:0/device:CPU:0: reset");
    EXPECT_ERROR(results[2].get(), kAborted, "task:1/device:CPU:0");
  }
}

TEST_F(CollectivesTest, StopsWaitingForADeadMember) {
  Result first = Sum(1, 1);
  ASSERT_OK(Sum(0, 1).get());
  ASSERT_OK(first.get());
  tasks_[1].dead = true;
  EXPECT_ERROR(Sum(0, 1).get(), kUnavailable, "task:1 of the collective group is not answering");
}

TEST_F(CollectivesTest, ElectsTheFirstTensordTaskAndRefusesStockOnes) {
  tasks_[0].stock = true;
  Result first = Sum(1, 1);
  EXPECT_THAT(Sum(2, 2).get().value(), ElementsAre(3));
  EXPECT_OK(first.get());
  EXPECT_ERROR(Start(1, Part(Kind::kReduce, 3, {1})).get(), kUnimplemented, "have only 2");
  sessions_[1].NameLeader(TaskName("w", 0));
  EXPECT_ERROR(Sum(1, 1).get(), kUnimplemented, "task:0 is a stock TensorFlow task");
}

}  // namespace
}  // namespace tensord
