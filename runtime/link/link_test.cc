#include "tensord/runtime/link/link.h"

#include <deque>
#include <numeric>
#include <random>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/status_testing.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

// One end, whose messages wait until the test delivers them.
struct End : LinkStream {
  End(const std::string& task, Incarnation incarnation)
      : worker(task), hub({task, {incarnation}}, worker, steps) {}

  bool Write(std::vector<PacketPart> message) override {
    std::string& bytes = unsent.emplace_back();
    for (const PacketPart& part : message) bytes += part.bytes();
    return false;
  }
  void Release() override { released = true; }
  absl::Status Take(absl::Span<const std::string_view> fragments) const {
    FragmentReader reader(fragments);
    return link->OnMessage(reader);
  }

  FakeWorker worker;
  RendezvousMgr steps;
  LinkHub hub;
  std::shared_ptr<Link> link = std::make_shared<Link>(hub, *this);
  std::deque<std::string> unsent;
  bool released = false;
};

class LinkTest : public testing::Test {
 protected:
  LinkTest() {
    a_.link->Greet({kPsTask, {2}});
    Deliver();
  }
  ~LinkTest() override {
    Deliver();
    for (End* end : {&a_, &b_}) {
      end->link->Close();
      EXPECT_TRUE(end->released);
    }
  }

  // In fragments, until neither end has more to say. Returns the number of messages.
  int Deliver() {
    int messages = 0;
    for (; !a_.unsent.empty() || !b_.unsent.empty(); ++messages) {
      End& from = a_.unsent.empty() ? b_ : a_;
      const std::string bytes = std::move(from.unsent.front());
      from.unsent.pop_front();
      const std::string_view all = bytes;
      EXPECT_OK((&from == &a_ ? b_ : a_).Take({all.substr(0, 3), "", all.substr(3)}));
      from.link->OnWritten();
    }
    return messages;
  }
  static LaterOr<Tensor> Want(End& end, EdgeId edge) {
    LaterOr<Tensor> value;
    end.link->Recv(5, {edge, {}}, nullptr, value.callback());
    return value;
  }
  absl::StatusOr<Tensor> Carry(const Tensor& value) {
    EXPECT_OK(b_.steps.Begin(5, this)->Send({1, {}}, value));
    const auto received = Want(a_, 1);
    Deliver();
    return received.get();
  }
  LaterOr<tensorflow::RunGraphResponse> Call(const Cancellation& cancellation = {}) {
    LaterOr<tensorflow::RunGraphResponse> response;
    a_.link->RunGraph(cancellation,
                      FromText<tensorflow::RunGraphRequest>("step_id: 5 tensord_offered_edges: 9"),
                      response.callback());
    return response;
  }

  End a_{kLocalTask, 1};
  End b_{kPsTask, 2};
};

TEST_F(LinkTest, BothEndsFindItByThePeersIncarnation) {
  EXPECT_EQ(a_.hub.Find(2), a_.link);
  EXPECT_EQ(b_.hub.Find(1), b_.link);
  EXPECT_EQ(a_.hub.Find(3), nullptr);
}

TEST_F(LinkTest, TwoHundredTensorsCostTwoMessages) {
  std::vector<LaterOr<Tensor>> values;
  {
    const BatchScope step;
    for (int i = 0; i < 200; ++i) {
      ASSERT_OK(b_.steps.Begin(5, this)->Send({EdgeId(i), {}}, Tensor::Scalar(i)));
      values.push_back(Want(a_, i));
    }
  }
  EXPECT_EQ(Deliver(), 2);
  for (int i = 0; i < 200; ++i) EXPECT_EQ(values[i].get()->scalar<int>(), i);
}

TEST_F(LinkTest, CarriesDeadEmptyLargeAndStringTensors) {
  EXPECT_FALSE(Carry(Tensor()).value().has_value());
  EXPECT_EQ(Carry(Tensor::Zeros(DataType::kHalf, {4, 0}).value())->shape(), (Shape{4, 0}));
  std::vector<int> numbers(Outbox::kPieceBytes - 1);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_TRUE(Carry(Tensor::Vector<int>(numbers))->span<int>() == absl::MakeConstSpan(numbers));
  const std::string text(2 * Outbox::kPieceBytes, 'x');
  EXPECT_TRUE(Carry(Tensor::Scalar(text))->scalar<std::string>() == text);
}

TEST_F(LinkTest, AnOfferedTensorComesUnasked) {
  b_.worker.on.RunGraph.Blocks();
  const auto response = Call();
  ASSERT_OK(a_.steps.Begin(5, this)->Send({9, {}}, Tensor::Scalar(3)));
  Deliver();
  EXPECT_EQ(Want(b_, 9).get()->scalar<int>(), 3);
  EXPECT_EQ(Deliver(), 0);
  b_.worker.on.RunGraph.Release(OutOfRange("over"));
  Deliver();
  EXPECT_ERROR(BodyStatus(response.get().value()), kOutOfRange, "over");
}

TEST_F(LinkTest, TheSendersFailureArrivesAsDerived) {
  const auto value = Want(a_, 1);
  b_.steps.Begin(5, this)->cancellation().Cancel(OutOfRange("why"));
  Deliver();
  EXPECT_EQ(value.get().status(), AsDerived(OutOfRange("why")));
}

TEST_F(LinkTest, GivingUpLeavesNothingAtTheOtherEnd) {
  b_.worker.on.RunGraph.Blocks();
  const Cancellation cancellation;
  const auto response = Call(cancellation);
  const auto value = Want(a_, 1);
  Deliver();
  cancellation.Cancel(Cancelled("left"));
  a_.link->Abandon(5, Cancelled("left"));
  EXPECT_ERROR(response.get(), kCancelled, "left");
  EXPECT_ERROR(value.get(), kCancelled, "left");
  Deliver();
  EXPECT_EQ(b_.steps.num_steps(), 0);
}

TEST_F(LinkTest, ABrokenLinkFailsAllThatWaitsAndNamesThePeer) {
  b_.worker.on.RunGraph.Blocks();
  const auto response = Call();
  const auto value = Want(a_, 1);
  Deliver();
  a_.link->Close();
  b_.link->Close();
  for (const absl::Status& status : {response.get().status(), value.get().status(),
                                     Call().get().status(), Want(a_, 2).get().status()}) {
    EXPECT_ERROR(status, kUnavailable, kPsTask);
  }
  EXPECT_EQ(a_.hub.Find(2), nullptr);
  EXPECT_EQ(b_.steps.num_steps(), 0);
  a_.unsent.clear();
  if (!std::exchange(b_.unsent, {}).empty()) b_.link->OnWritten();
}

TEST_F(LinkTest, ATaskThatHasRestartedRefusesIt) {
  End caller(kLocalTask, 3);
  caller.link->Greet({kPsTask, {2}});
  End restarted(kPsTask, 4);
  EXPECT_ERROR(restarted.Take({caller.unsent.front()}), kAborted, "restarted");
  caller.link->Close();
}

TEST_F(LinkTest, ADamagedMessageIsRefusedOrEndsInAValidTensor) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  int refused = 0;
  for (int i = 0; i < 500; ++i) {
    ASSERT_OK(b_.steps.Begin(5, this)->Send({1, {}}, Tensor::Vector<int>({1, 2, 3})));
    const auto value = Want(a_, 1);
    ASSERT_OK(b_.Take({std::exchange(a_.unsent, {}).front()}));
    a_.link->OnWritten();
    std::string bytes = std::exchange(b_.unsent, {}).front();
    b_.link->OnWritten();
    bytes[random() % bytes.size()] = static_cast<char>(random());
    refused += a_.Take({bytes}).ok() ? 0 : 1;
    a_.link->Abandon(5, Cancelled("left"));
    Deliver();
    if (value.get().ok() && value.get()->has_value()) {
      EXPECT_LE(value.get()->num_bytes(), 12);
    }
  }
  EXPECT_GT(refused, 0);
}

TEST_F(LinkTest, APeerThatAsksWithoutReadingIsCutOff) {
  task_limits.max_pending_transfers = 10;
  Outbox wants;
  for (int i = 0; i < 30'000; ++i) wants.AddWant(StepId{7}, {EdgeId(i), {}}, i);
  const std::string message(wants.Take().Serialize().front().bytes());
  absl::Status status;
  for (int i = 0; i < 10 && status.ok(); ++i) status = b_.Take({message});
  task_limits = {};
  EXPECT_ERROR(status, kResourceExhausted, "--max_pending_transfers");
  Deliver();
  EXPECT_OK(b_.Take({message}));
}

}  // namespace
}  // namespace tensord
