#include "tensord/runtime/link/socket_links.h"

#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

struct LinkedTask {
  LinkedTask(const std::string& name, Incarnation incarnation)
      : worker(name), hub({name, {incarnation}}, worker, steps) {}

  FakeWorker worker;
  RendezvousMgr steps;
  LinkHub hub;
  ThreadPool pool{1};
  SocketLinks links{hub, pool};
};

class SocketLinksTest : public testing::Test {
 protected:
  Socket NextConnection() const {
    port_.AwaitReceivable();
    return port_.Accept().value();
  }
  // `answer` gets the connection that the ps accepted.
  absl::Status Open(absl::FunctionRef<void(Socket)> answer) {
    return Await<absl::Status>([&](Done done) {
      worker_.links.Open(address_, {kPsTask, {2}}, std::move(done));
      answer(NextConnection());
    });
  }
  absl::Status OpenToPs() {
    return Open([&](Socket connection) { ps_.links.Accept(std::move(connection)); });
  }
  absl::StatusOr<Tensor> Receive(EdgeId edge, absl::FunctionRef<void()> meanwhile) {
    return Await<absl::StatusOr<Tensor>>([&](DoneWith<Tensor> done) {
      worker_.hub.Find(2)->Recv(5, {edge, {}}, nullptr, std::move(done));
      meanwhile();
    });
  }

  const Socket port_ = Socket::Listen("127.0.0.1:0").value();
  const std::string address_ = absl::StrCat("127.0.0.1:", port_.port());
  LinkedTask worker_{kLocalTask, 1};
  LinkedTask ps_{kPsTask, 2};
};

TEST_F(SocketLinksTest, CarriesTensorsAroundEveryBufferSize) {
  ASSERT_OK(OpenToPs());
  const auto step = ps_.steps.Begin(5, this);
  for (int bits = 0; bits < 23; ++bits) {
    std::vector<int> numbers((size_t{1} << bits) + bits % 3 - 1);
    std::iota(numbers.begin(), numbers.end(), bits);
    const absl::StatusOr<Tensor> received = Receive(
        bits, [&] { EXPECT_OK(step->Send({EdgeId(bits), {}}, Tensor::Vector<int>(numbers))); });
    ASSERT_OK(received.status());
    EXPECT_TRUE(received->span<int>() == absl::MakeConstSpan(numbers)) << bits;
  }
}

TEST_F(SocketLinksTest, APeerThatStopsFailsWhatWaitsForIt) {
  ASSERT_OK(OpenToPs());
  EXPECT_ERROR(Receive(1, [&] { ps_.links.Shutdown(); }), kUnavailable, kPsTask);
  EXPECT_EQ(worker_.hub.Find(2), nullptr);
}

TEST_F(SocketLinksTest, NoLinkIsMadeWithAnotherKindOfServer) {
  std::string reply = "HTTP/1.1 400 Bad Request\r\n\r\n";
  std::vector<Socket> kept;
  EXPECT_ERROR(Open([&](Socket connection) {
                 EXPECT_OK(connection.Send({{reply.data(), reply.size()}}).status());
                 kept.push_back(std::move(connection));
               }),
               kUnavailable, "another protocol");
  EXPECT_EQ(worker_.hub.Find(2), nullptr);
}

TEST_F(SocketLinksTest, AMalformedMessageClosesTheConnection) {
  const Socket client = Socket::Connect(address_, absl::InfiniteDuration()).value();
  ps_.links.Accept(NextConnection());
  // It claims a batch that is larger than the message.
  std::string bytes = absl::StrCat(SocketLinks::kGreeting, std::string("\x08\0\0\0\0\0\0\0", 8),
                                   "\xff\xff\xff\x7f....");
  ASSERT_OK(client.Send({{bytes.data(), bytes.size()}}).status());
  while (client.AwaitReceivable() && client.Receive({{bytes.data(), bytes.size()}}).ok()) {
  }
  EXPECT_OK(OpenToPs());
}

}  // namespace
}  // namespace tensord
