#include "tensord/runtime/link/link.h"

#include <atomic>
#include <numeric>
#include <random>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/link/link_hub.h"
#include "tensord/runtime/net/listener.h"
#include "tensord/runtime/testing/fake_cluster.h"
#include "tensord/runtime/testing/fake_eager_peer.h"
#include "tensord/runtime/testing/network_testing.h"
#include "tensord/runtime/testing/tls_testing.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

void AwaitTrue(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::yield();
}

Tensor Counting(size_t size) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Tensor::Vector<int>(numbers);
}

struct LinkedTask {
  LinkedTask(const std::string& name, Incarnation incarnation, std::shared_ptr<TlsContext> tls)
      : worker(name),
        network(std::move(tls)),
        hub({{name, {incarnation}}, network, pool, worker, eager, steps}) {
    Socket port = Socket::Listen("127.0.0.1:0").value();
    address = absl::StrCat("localhost:", port.port());
    listener = Listener::Start(network, std::move(port), [this](Listener::Accepted accepted) {
                 hub.Accept(std::move(accepted.stream));
               }).value();
  }

  absl::Status Open(const std::string& peer, Incarnation device) {
    const auto dialer = std::make_shared<Dialer>(network, peer);
    return Await<absl::Status>([&](Done done) { hub.Open(*dialer, device, std::move(done)); });
  }

  FakeWorker worker;
  FakeEagerPeer eager;
  RendezvousMgr steps;
  ThreadPool pool{2};
  TestNetwork network;
  LinkHub hub;
  std::string address;
  std::unique_ptr<Listener> listener;
};

struct RunGraphCall {
  InMemoryMessage<tf::RunGraphRequest> request;
  InMemoryMessage<tf::RunGraphResponse> response;
  CallOptions options;
  Later<> outcome;
};

// The parameter is whether the link is under TLS.
class LinkTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    ASSERT_OK(a_.Open(b_.address, 2));
    link_ = a_.hub.Find(2);
    ASSERT_NE(link_, nullptr);
    AwaitTrue([&] { return b_.hub.Find(1) != nullptr; });
  }

  static LaterOr<Tensor> Want(Link& link, EdgeId edge) {
    LaterOr<Tensor> value;
    link.Recv(5, {edge, {}}, nullptr, value.callback());
    return value;
  }
  absl::StatusOr<Tensor> Carry(const Tensor& value) {
    EXPECT_OK(b_.steps.Begin(5, this)->Send({1, {}}, value));
    return Want(*link_, 1).get();
  }
  void Start(RunGraphCall& call, const std::string& fields = "step_id: 5") {
    call.request.mutable_fields() = FromText<tf::RunGraphRequest>(fields);
    link_->RunGraph(call.options, call.request, call.response, call.outcome.callback());
  }
  void EchoFeeds() {
    b_.worker.on.RunGraph.Does([](const auto& /*options*/, const auto& request, auto done) {
      tf::RunGraphResponse response;
      *response.mutable_recv() = request.send();
      done(response);
    });
  }
  // A plain connection to `b_` that has said who it is.
  Socket ConnectRaw() {
    Socket socket = ConnectTo("127.0.0.1" + b_.address.substr(b_.address.find(':'))).value();
    Outbox outbox;
    *outbox.AddItem().mutable_hello() =
        FromText<link::Hello>("incarnations: 9 expected_incarnation: 2");
    SendAll(socket, absl::StrCat(kLinkGreeting, BytesOf(outbox)));
    AwaitTrue([&] { return b_.hub.Find(9) != nullptr; });
    return socket;
  }
  static std::string BytesOf(Outbox& outbox) {
    SendQueue queue;
    while (!outbox.empty()) outbox.Take().WriteTo(queue);
    MemoryStream stream("");
    EXPECT_OK(queue.SendSome(stream));
    return stream.output();
  }

  const std::shared_ptr<TlsContext> tls_ =
      GetParam() ? TlsContext::Create(WriteSelfSignedIdentity("link")).value() : nullptr;
  RunGraphCall call_;
  LinkedTask a_{kLocalTask, 1, tls_};
  LinkedTask b_{kPsTask, 2, tls_};
  std::shared_ptr<Link> link_;
};

TEST_P(LinkTest, CarriesTensorsAroundEveryBufferSize) {
  for (int bits = 0; bits < 22; ++bits) {
    const Tensor sent = Counting((size_t{1} << bits) + bits % 3 - 1);
    ASSERT_OK_AND_ASSIGN(const Tensor received, Carry(sent));
    EXPECT_TRUE(received.span<int>() == sent.span<int>()) << bits;
  }
}

TEST_P(LinkTest, CarriesDeadEmptyAndStringTensors) {
  EXPECT_FALSE(Carry(Tensor()).value().has_value());
  for (const DataType dtype : {DataType::kHalf, DataType::kString}) {
    EXPECT_EQ(Carry(Tensor::Zeros(dtype, {4, 0}).value())->shape(), (Shape{4, 0}));
  }
  for (const size_t size : {size_t{3}, 5 * Outbox::kPieceBytes}) {
    const std::vector<std::string> texts = {"", std::string(size, 'x'), "z"};
    EXPECT_TRUE(Carry(Tensor::Vector<std::string>(texts))->span<std::string>() ==
                absl::MakeConstSpan(texts));
  }
}

TEST_P(LinkTest, ManyThreadsShareItInBothDirections) {
  const std::shared_ptr<Link> back = b_.hub.Find(1);
  const auto steps = std::pair(a_.steps.Begin(5, this), b_.steps.Begin(5, this));
  std::vector<std::thread> threads(16);
  for (int i = 0; i < 16; ++i) {
    threads[i] = std::thread([&, i] {
      for (int round = 0; round < 40; ++round) {
        const EdgeId edge = i * 1000 + round;
        const Tensor sent = Counting(round % 20 == 7 ? 300'000 : edge % 3000);
        const LaterOr<Tensor> received = Want(i % 2 == 0 ? *link_ : *back, edge);
        ASSERT_OK((i % 2 == 0 ? steps.second : steps.first)->Send({edge, {}}, sent));
        ASSERT_TRUE(received.get().value().span<int>() == sent.span<int>());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(LinkTest, FeedsAndFetchesOfAllSizesKeepTheirNamesAndOrder) {
  EchoFeeds();
  const std::vector<Tensor> feeds = {Counting(1 << 20), Counting(3), Counting(0),
                                     Counting(400'000)};
  for (size_t i = 0; i < feeds.size(); ++i)
    ASSERT_OK(call_.request.AddTensor(absl::StrCat(i), feeds[i]));
  Start(call_);
  ASSERT_OK(call_.outcome.get());
  ASSERT_EQ(call_.response.num_tensors(), feeds.size());
  for (int i = 0; i < call_.response.num_tensors(); ++i) {
    EXPECT_EQ(call_.response.tensor_name(i), absl::StrCat(i));
    EXPECT_TRUE(call_.response.tensor(i)->span<int>() == feeds[i].span<int>());
  }
}

TEST_P(LinkTest, ManyThreadsCallsOfMixedSizesAllComeBack) {
  EchoFeeds();
  const Tensor values = Counting(600'000);
  std::vector<std::thread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::thread([&, i] {
      std::mt19937 random(i);
      for (int round = 0; round < 3; ++round) {
        RunGraphCall call;
        for (int j = 0; j < 3; ++j)
          ASSERT_OK(call.request.AddTensor("x", values.Rows(0, random() % 600'000)));
        Start(call);
        ASSERT_OK(call.outcome.get());
        for (int j = 0; j < 3; ++j) {
          ASSERT_TRUE(call.response.tensor(j)->span<int>() == call.request.tensor(j)->span<int>());
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(LinkTest, ASmallCallOvertakesOneWithALargeFeed) {
  ASSERT_OK(call_.request.AddTensor("x", Tensor::Zeros(DataType::kUint8, {16 << 20}).value()));
  RunGraphCall small;
  {
    const BatchScope together;
    Start(call_, "step_id: 5");
    Start(small, "step_id: 6");
  }
  EXPECT_OK(small.outcome.get());
  EXPECT_OK(call_.outcome.get());
  EXPECT_EQ(b_.worker.on.RunGraph.requests(2).front().step_id(), 6);
}

TEST_P(LinkTest, AnOfferedTensorComesUnasked) {
  b_.worker.on.RunGraph.Blocks();
  Start(call_, "step_id: 5 tensord_offered_edges: 9");
  const std::shared_ptr<StepTable> step = a_.steps.Begin(5, this);
  ASSERT_OK(step->Send({9, {}}, Tensor::Scalar(3)));
  EXPECT_TRUE(step->empty());
  b_.worker.on.RunGraph.requests(1);
  EXPECT_EQ(Want(*b_.hub.Find(1), 9).get()->scalar<int>(), 3);
  b_.worker.on.RunGraph.Release(AsPossiblyRestarted(OutOfRange("over")));
  EXPECT_EQ(call_.outcome.get(), AsPossiblyRestarted(OutOfRange("over")));
}

TEST_P(LinkTest, CarriesRecvTensorAndEagerHandles) {
  b_.worker.on.RecvTensor.Gives(ReceivedTensor{Counting(1 << 19)});
  LaterOr<ReceivedTensor> received;
  link_->client().RecvTensor({}, {}, received.callback());
  EXPECT_EQ(received.get().value().value.num_elements(), 1 << 19);
  EagerPeer::Handles handles;
  for (const int id : {4, 5}) handles.Add()->set_op_id(id);
  LaterOr<std::vector<Tensor>> values;
  link_->client().FetchHandles({}, 1, handles, values.callback());
  EXPECT_EQ(values.get().value().at(1).scalar<int64_t>(), 5);
}

TEST_P(LinkTest, TheSendersFailureArrivesAsDerived) {
  const auto value = Want(*link_, 1);
  b_.steps.Begin(5, this)->cancellation().Cancel(OutOfRange("why"));
  EXPECT_EQ(value.get().status(), AsDerived(OutOfRange("why")));
}

TEST_P(LinkTest, GivingUpLeavesNothingAtEitherEnd) {
  b_.worker.on.RunGraph.Blocks();
  const Tensor feed = Tensor::Zeros(DataType::kUint8, {32 << 20}).value();
  ASSERT_OK(call_.request.AddTensor("x", feed));
  Start(call_);
  RunGraphCall impatient;
  impatient.options.timeout = absl::Milliseconds(5);
  Start(impatient);
  const auto value = Want(*link_, 1);
  call_.options.cancellation.Cancel(Cancelled("left"));
  link_->Abandon(5, Cancelled("left"));
  EXPECT_ERROR(call_.outcome.get(), kCancelled, "left");
  EXPECT_ERROR(value.get(), kCancelled, "left");
  EXPECT_ERROR(impatient.outcome.get(), kDeadlineExceeded, "");
  EXPECT_OK(Await<absl::Status>(
      [&](Done done) { link_->client().CleanupGraph({}, 6, std::move(done)); }));
  EXPECT_EQ(b_.steps.num_steps(), 0);
  AwaitTrue([&] { return a_.network.is_flushed() && b_.network.is_flushed(); });
}

TEST_P(LinkTest, ABrokenLinkFailsAllThatWaitsAndNamesThePeer) {
  b_.worker.on.RunGraph.Blocks();
  Start(call_);
  const auto value = Want(*link_, 1);
  b_.worker.on.RunGraph.requests(1);
  b_.hub.Shutdown();
  EXPECT_ERROR(call_.outcome.get(), kUnavailable, kPsTask);
  EXPECT_ERROR(value.get(), kUnavailable, kPsTask);
  RunGraphCall late;
  Start(late);
  EXPECT_ERROR(late.outcome.get(), kUnavailable, kPsTask);
  EXPECT_ERROR(Want(*link_, 2).get(), kUnavailable, kPsTask);
  EXPECT_EQ(a_.hub.Find(2), nullptr);
  EXPECT_EQ(b_.steps.num_steps(), 0);
}

TEST_P(LinkTest, ATaskThatHasRestartedRefusesIt) {
  EXPECT_ERROR(a_.Open(b_.address, 3), kUnavailable, "");
  EXPECT_EQ(a_.hub.Find(3), nullptr);
}

TEST_P(LinkTest, APeerThatAnswersPingsMayBeAwaitedForEver) {
  const auto value = Want(*link_, 1);
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) {
    a_.network.Beat();
    AwaitTrue([&] { return link_->liveness().value().silent_beats == 0; });
  }
  EXPECT_FALSE(value.ready());
}

INSTANTIATE_TEST_SUITE_P(PlainAndTls, LinkTest, testing::Bool());

class RawLinkTest : public LinkTest {};

TEST_P(RawLinkTest, ASilentPeerIsGivenUpOnlyWhileItIsAwaited) {
  const Socket frozen = ConnectRaw();
  AwaitTrue([&] { return b_.network.is_flushed(); });
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) b_.network.Beat();
  const std::shared_ptr<Link> link = b_.hub.Find(9);
  ASSERT_NE(link, nullptr);
  const auto value = Want(*link, 1);
  while (link->liveness()) b_.network.Beat();
  EXPECT_ERROR(value.get(), kUnavailable, "has not answered for 1h");
}

TEST_P(RawLinkTest, AnIdleLinkIsProbedWhenItsPeerOpensAnother) {
  const Socket forgotten = ConnectRaw();
  constexpr int kLongMillis = 60'000;
  ASSERT_TRUE(AwaitReceivable(forgotten, kLongMillis));
  AwaitTrue([&] { return b_.network.is_flushed(); });
  while (AwaitReceivable(forgotten, 100)) ReceiveAll(forgotten, 1);  // The Hello.
  const Socket fresh = ConnectRaw();
  EXPECT_TRUE(AwaitReceivable(forgotten, kLongMillis));
}

TEST_P(RawLinkTest, NoLinkIsMadeWithAnotherKindOfServer) {
  const Socket port = Socket::Listen("127.0.0.1:0").value();
  std::thread server([&] {
    AwaitReceivable(port);
    const Socket connection = port.Accept().value();
    SendAll(connection, "HTTP/1.1 400");
    ReceiveAll(connection);
  });
  EXPECT_ERROR(a_.Open(absl::StrCat("127.0.0.1:", port.port()), 7), kUnavailable,
               "another protocol");
  server.join();
}

TEST_P(RawLinkTest, AMalformedMessageClosesOnlyItsConnection) {
  const Socket socket = ConnectRaw();
  SendAll(socket, std::string("\4\0\0\0\xff\xff\xff\xff", 8));
  ReceiveAll(socket);
  EXPECT_OK(Carry(Counting(1)));
}

TEST_P(RawLinkTest, APeerThatAsksWithoutReadingIsCutOff) {
  const Socket socket = ConnectRaw();
  task_limits.max_pending_transfers = 10;
  Outbox wants;
  for (int i = 0; i < 30'000; ++i)
    wants.AddWant(StepId{7}, {EdgeId(i), {}}, (uint64_t{1} << 61) + i);
  const std::string message = BytesOf(wants);
  while (b_.hub.Find(9) != nullptr) SendAll(socket, message);
  b_.hub.Shutdown();
  task_limits = {};
  EXPECT_EQ(b_.steps.num_steps(), 0);
}

INSTANTIATE_TEST_SUITE_P(Plain, RawLinkTest, testing::Values(false));

}  // namespace
}  // namespace tensord
