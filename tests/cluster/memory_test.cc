// A ps and a worker in this process must not grow, whatever is repeated.
#include <malloc.h>

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

// For buffers and threads that come and go. It is 10 bytes a step, or 100 a session.
constexpr double kNoiseBytes = 1 << 20;
constexpr int kNumOutputs = 14;
constexpr int kTableSize = 1 << 16;

double HeapBytes() {
#if __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
#else
  const auto heap = mallinfo();
#endif
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// Each output is the element `index` of a table on the ps.
tensorflow::GraphDef TestGraph() {
  std::string text = R"(
      zero = Const() value=0 @/job:ps
      v = VarHandleOp() shared_name='v' @/job:ps
      init = AssignVariableOp(v, zero)
      read = ReadVariableOp(v)
      x = Placeholder()
      checked = CheckNumerics(x) message='x' @/job:worker
      change = Maximum(read, checked) @/job:worker
      train = AssignSubVariableOp(v, change)
      index = Placeholder() dtype=DT_INT32
      table = Const() value=7 @/job:ps
      entry = Gather(table, index) Tindices=DT_INT32 @/job:ps)";
  for (int i = 0; i < kNumOutputs; ++i) {
    absl::StrAppend(&text, "\nout", i, " = Snapshot(entry) @/job:worker");
  }
  tensorflow::GraphDef graph = ParseGraph(text);
  for (tensorflow::NodeDef& node : *graph.mutable_node()) {
    if (node.name() != "table") continue;
    auto& value = *node.mutable_attr()->at("value").mutable_tensor();
    value.mutable_tensor_shape()->add_dim()->set_size(kTableSize);
  }
  return graph;
}

class FlatMemoryTest : public testing::Test {
 protected:
  void SetUp() override {
    if (HeapBytes() == 0) GTEST_SKIP() << "A sanitizer has replaced malloc, and checks for leaks";
    ASSERT_OK(session_->Run({{}, {}, {"init"}}));
  }

  std::unique_ptr<GrpcSession> NewSession() const {
    return GrpcSession::Create(worker_->target(), graph_).value();
  }
  static absl::Status Train(GrpcSession& session, float x) {
    return session.Run({{{"x", Tensor::Scalar(x)}}, {}, {"train"}}).status();
  }
  // Each number asks for another subset of the outputs.
  void FetchSubset(int number) const {
    GrpcSession::Step step{{{"index", Tensor::Scalar(number)}}};
    const int subset = (number + 1) * 7919;  // Odd, and mixes large subsets with small ones.
    for (int i = 0; i < kNumOutputs; ++i) {
      if ((subset >> i & 1) != 0) step.fetches.push_back(absl::StrCat("out", i));
    }
    ASSERT_OK_AND_ASSIGN(const auto outputs, session_->Run(step));
    ASSERT_EQ(outputs.tensors.at(0).scalar<float>(), 7);
  }

  // The first `warm_up` calls fill what is bounded.
  static void ExpectFlat(const std::string& what, int warm_up, int count,
                         absl::FunctionRef<void(int)> action) {
    for (int i = 0; i < warm_up && !HasFailure(); ++i) action(i);
    const double before = HeapBytes();
    for (int i = 0; i < count && !HasFailure(); ++i) action(warm_up + i);
    const double growth = HeapBytes() - before;
    RecordProperty(what + "_growth_bytes", static_cast<int64_t>(growth));
    EXPECT_LT(growth, kNoiseBytes) << what;
  }

  const std::string spec_ = absl::StrCat("ps|", ReserveLoopbackAddress().value(), ",worker|",
                                         ReserveLoopbackAddress().value());
  const std::unique_ptr<Server> ps_ = Server::Start(spec_, "ps", 0).value();
  const std::unique_ptr<Server> worker_ = Server::Start(spec_, "worker", 0).value();
  const tensorflow::GraphDef graph_ = TestGraph();
  const std::unique_ptr<GrpcSession> session_ = NewSession();
};

// One test, because the steps fill the workers' tables of recent requests for the rest.
TEST_F(FlatMemoryTest, OverStepsSessionsSignaturesAndFailures) {
  ExpectFlat("steps", 100'000, 100'000, [&](int /*i*/) { ASSERT_OK(Train(*session_, 1)); });
  ExpectFlat("sessions", 100, 10'000, [&](int /*i*/) { ASSERT_OK(Train(*NewSession(), 1)); });
  ExpectFlat("signatures", 1'000, 10'000, [&](int i) { FetchSubset(i); });
  ExpectFlat("failures", 11'000, 10'000,
             [&](int /*i*/) { EXPECT_ERROR(Train(*session_, NAN), kInvalidArgument, "NaN"); });
}

TEST_F(FlatMemoryTest, CachedGraphsShareTheirConstants) {
  constexpr int kGraphs = 100;
  FetchSubset(0);
  const double before = HeapBytes();
  for (int i = 1; i <= kGraphs; ++i) FetchSubset(i);
  EXPECT_LT((HeapBytes() - before) / kGraphs, kTableSize * sizeof(float) / 4);
}

}  // namespace
}  // namespace tensord
