#include "tensord/runtime/master/partial_run.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class PartialRunTest : public FakeSessionTest {
 protected:
  static GraphSpec Spec() {
    GraphSpec spec{{{"late", "x"}, {"y", "y:0", "z"}}};
    spec.signature.is_partial = true;
    return spec;
  }
  absl::StatusOr<PartialRun::Part> Admit(std::string_view fields,
                                         const std::vector<std::string>& feeds,
                                         const Tensor& value = Tensor::Scalar(1.0F)) {
    InMemoryMessage<tf::RunStepRequest> request;
    request.mutable_fields() = FromText<tf::RunStepRequest>(fields);
    for (const std::string& feed : feeds) EXPECT_OK(request.AddTensor(feed, value));
    return run_.Admit(request);
  }

  PartialRun run_{Build(Spec()).value(), session_->work.Enter()};
};

TEST_F(PartialRunTest, TheLastPartIsTheOneThatLeavesNoFeedOrFetch) {
  ASSERT_OK_AND_ASSIGN(const auto first, Admit("fetch: ['y:0', 'y:0']", {"x"}));
  EXPECT_EQ(first.fetches, std::vector<int>{1});
  EXPECT_EQ(first.wanted, (std::vector<bool>{true, false, false}));
  EXPECT_ERROR(Admit("fetch: 'y'", {}), kInvalidArgument, "The fetch y has already been fetched.");
  EXPECT_FALSE(Admit("", {"late"}).value().is_last);
  EXPECT_TRUE(Admit("fetch: 'z'", {}).value().is_last);
}

TEST_F(PartialRunTest, ARefusalChangesNothing) {
  EXPECT_ERROR(Admit("", {"x", "y"}), kInvalidArgument, "The feed y was not specified");
  EXPECT_ERROR(Admit("", {"x", "x"}), kInvalidArgument, "The feed x has already been fed.");
  EXPECT_ERROR(Admit("", {"x"}, Tensor::Scalar(1)), kInvalidArgument, "Cannot feed x");
  EXPECT_ERROR(Admit("fetch: 'x'", {"x"}), kInvalidArgument, "The fetch x was not specified");
  EXPECT_ERROR(Admit("fetch: ['y', 'z']", {"x"}), kInvalidArgument, "Fetch late can't be computed");
  EXPECT_ERROR(Admit("options { experimental { collective_graph_key: 3 } }", {"x"}),
               kInvalidArgument, "Collective ops");
  EXPECT_ERROR(Admit("options { debug_options { debug_tensor_watch_opts {} } }", {"x"}),
               kInvalidArgument, "cannot watch");
  EXPECT_TRUE(Admit("fetch: ['y', 'z']", {"x", "late"}).value().is_last);
}

}  // namespace
}  // namespace tensord
