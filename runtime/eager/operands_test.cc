#include "tensord/runtime/eager/operands.h"

#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

// Answers each handle with an empty tensor of its type.
class CountingPeer final : public WorkerInterface, public EagerPeer {
 public:
  EagerPeer* eager() override { return this; }
  void FetchHandles(const CallOptions& /*options*/, uint64_t /*context_id*/, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override {
    ++calls;
    if (!failure.ok()) return done(failure);
    std::vector<Tensor> values;
    for (const auto& handle : handles) {
      ++items;
      values.push_back(Tensor::Allocate(FromProto(handle.dtype()), {}).value());
    }
    done(values);
  }

#define TENSORD_UNUSED(Name) \
  TENSORD_METHOD(Name) override { idle_.Name(options, std::move(request), std::move(done)); }
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_UNUSED)
#undef TENSORD_UNUSED
  void RunGraph(const CallOptions& /*options*/, const RunGraphRequestWrapper& /*request*/,
                RunGraphResponseWrapper& /*response*/, Done /*done*/) override {}
  void RecvTensor(const CallOptions& /*options*/, tensorflow::RecvTensorRequest /*request*/,
                  DoneWith<ReceivedTensor> /*done*/) override {}

  int calls = 0;
  int items = 0;
  absl::Status failure;

 private:
  FakeWorker idle_{kPsTask};
};

class OperandsTest : public testing::Test {
 protected:
  static std::string Input(int op, const std::string& task, const char* dtype) {
    return absl::StrCat("op_inputs { remote_handle { op_id: ", op, " device: '", task, kCpu,
                        "' dtype: ", dtype, " } } ");
  }
  absl::StatusOr<Operands> Gather(const std::string& inputs) {
    LaterOr<Operands> operands;
    GatherOperands({1, own_, workers_}, FromText<eager::Operation>(inputs).op_inputs(), {},
                   operands.callback());
    return operands.get();
  }

  HandleTable own_;
  FakeWorker local_{kLocalTask};
  const std::shared_ptr<CountingPeer> ps_ = std::make_shared<CountingPeer>();
  WorkerCache workers_{{{kLocalTask, "local:1"}, {kPsTask, "ps:1"}},
                       kLocalTask,
                       local_,
                       [this](const std::string& /*address*/) { return ps_; }};
};

TEST_F(OperandsTest, FetchesInOneCallAndResourceHandlesOnlyOnce) {
  own_.Add({1, 0}, {Tensor::Scalar(7), HandleTable::Kind::kPacked});
  const std::string resources = Input(2, kPsTask, "DT_RESOURCE") + Input(3, kPsTask, "DT_RESOURCE");
  ASSERT_OK_AND_ASSIGN(const Operands operands, Gather(resources + Input(4, kPsTask, "DT_FLOAT") +
                                                       Input(1, kLocalTask, "DT_INT32")));
  EXPECT_EQ(operands.values.at(1).dtype(), DataType::kResource);
  EXPECT_EQ(operands.values.at(2).dtype(), DataType::kFloat);
  EXPECT_EQ(operands.packed, std::vector<int>{3});
  EXPECT_OK(Gather(resources));
  EXPECT_EQ(ps_->calls, 1);
  EXPECT_EQ(ps_->items, 3);
  EXPECT_FALSE(own_.Find({4, 0}));
}

TEST_F(OperandsTest, SaysWhoseHandleIsMissing) {
  EXPECT_ERROR(Gather(Input(1, kLocalTask, "DT_FLOAT")), kInvalidArgument, "Op ID: 1");
  ps_->failure = Unavailable("down");
  EXPECT_ERROR(Gather(Input(1, kPsTask, "DT_FLOAT")), kUnavailable, "remote target /job:ps");
}

}  // namespace
}  // namespace tensord
