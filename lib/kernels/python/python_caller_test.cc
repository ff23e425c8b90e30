#include "tensord/lib/kernels/python/python_caller.h"

#include <sys/socket.h>

#include <future>
#include <string>
#include <utility>

#include "gtest/gtest.h"

namespace tensord {
namespace {

using Outcome = std::future<absl::StatusOr<PythonCaller::Tensors>>;

// The test takes the part of Python.
class PythonCallerTest : public testing::Test {
 protected:
  PythonCallerTest() {
    int ends[2] = {};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    python.emplace(ends[0]);
    caller.emplace(ends[1]);
  }

  Outcome Call(const std::string& text, const Cancellation& cancellation = {},
               DataType result = DataType::kString) {
    std::promise<absl::StatusOr<PythonCaller::Tensors>> promise;
    Outcome outcome = promise.get_future();
    caller->Call({"PyFunc", "pyfunc_0", {result}}, {Tensor::Scalar(text)}, cancellation, pool,
                 [promise = std::move(promise)](auto results) mutable {
                   promise.set_value(std::move(results));
                 });
    return outcome;
  }

  void Echo(const MessageSocket::Message& request) const {
    EXPECT_TRUE(python->Send(request.id, {"0", "", request.Parts()->back()}).ok());
  }

  static std::string TextOf(Outcome& outcome) {
    return outcome.get().value().at(0).scalar<std::string>();
  }

  ThreadPool pool{2};
  std::optional<MessageSocket> python;
  std::optional<PythonCaller> caller;
};

TEST_F(PythonCallerTest, RepliesComeInAnyOrder) {
  const std::string large(3 << 20, 'x');
  Outcome first = Call(large);
  Outcome second = Call("small");
  const MessageSocket::Message request = python->Receive().value();
  Echo(python->Receive().value());
  EXPECT_EQ(TextOf(second), "small");
  Echo(request);
  EXPECT_EQ(TextOf(first), large);
}

TEST_F(PythonCallerTest, ACancelledCallEndsThoughPythonReadsNothing) {
  const Cancellation cancellation;
  Outcome stuck = Call(std::string(16 << 20, 'x'), cancellation);
  Outcome unsent = Call("behind it", cancellation);
  cancellation.Cancel(Cancelled("enough"));
  EXPECT_EQ(stuck.get().status(), Cancelled("enough"));
  EXPECT_EQ(unsent.get().status(), Cancelled("enough"));
  EXPECT_EQ(Call("late", cancellation).get().status(), Cancelled("enough"));
}

TEST_F(PythonCallerTest, TheReplyToACancelledCallIsDropped) {
  const Cancellation cancellation;
  Outcome cancelled = Call("dropped", cancellation);
  const MessageSocket::Message request = python->Receive().value();
  cancellation.Cancel(Cancelled("enough"));
  EXPECT_EQ(cancelled.get().status(), Cancelled("enough"));
  Outcome next = Call("kept");
  Echo(request);
  Echo(python->Receive().value());
  EXPECT_EQ(TextOf(next), "kept");
}

TEST_F(PythonCallerTest, ABadReplyFailsOnlyItsCall) {
  const auto status_after = [&](const std::vector<std::string_view>& reply, DataType type) {
    Outcome outcome = Call("", {}, type);
    EXPECT_TRUE(python->Send(python->Receive()->id, reply).ok());
    return outcome.get().status();
  };
  constexpr DataType kByte = DataType::kUint8;
  EXPECT_EQ(status_after({"11", "StopIteration"}, kByte), OutOfRange("StopIteration"));
  EXPECT_TRUE(absl::IsInternal(status_after({}, kByte)));
  EXPECT_TRUE(absl::IsInternal(status_after({"0"}, kByte)));
  EXPECT_TRUE(absl::IsInternal(status_after({"0", "2,x", "ab"}, kByte)));
  EXPECT_TRUE(absl::IsInternal(status_after({"0", "2,2", "ab"}, kByte)));
  EXPECT_TRUE(absl::IsInternal(status_after({"0", "", "\xff"}, DataType::kString)));
  EXPECT_FALSE(status_after({"0", "-2,-1", "ab"}, kByte).ok());
  EXPECT_TRUE(status_after({"0", "2,1", "ab"}, kByte).ok());
}

TEST_F(PythonCallerTest, CallsFailOncePythonHasEnded) {
  Outcome waiting = Call("");
  python.reset();
  EXPECT_TRUE(absl::IsFailedPrecondition(waiting.get().status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(Call("").get().status()));
}

TEST_F(PythonCallerTest, EachCallEndsOnceWhenCancellingRacesItsReply) {
  std::thread answering([&] {
    for (auto request = python->Receive(); request.ok(); request = python->Receive()) {
      python->Send(request->id, {"0", "", request->Parts()->back()}).IgnoreError();
    }
  });
  std::vector<std::thread> callers(16);
  for (size_t i = 0; i < callers.size(); ++i) {
    callers[i] = std::thread([this, i] {
      for (int round = 0; round < 100; ++round) {
        const std::string text = absl::StrCat(i, "/", round);
        const Cancellation cancellation;
        Outcome raced = Call(text, cancellation);
        Outcome plain = Call(text);
        cancellation.Cancel(Cancelled("enough"));
        const absl::Status status = raced.get().status();
        EXPECT_TRUE(status.ok() || absl::IsCancelled(status));
        EXPECT_EQ(TextOf(plain), text);
      }
    });
  }
  for (std::thread& each : callers) each.join();
  caller.reset();
  answering.join();
}

}  // namespace
}  // namespace tensord
