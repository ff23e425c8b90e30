#include "tensord/runtime/master/client_graph.h"

#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

using ClientGraphTest = FakeSessionTest;

TEST(GraphSpec, KeysDifferForAnyDifference) {
  std::vector<GraphSpec> specs = {{{{"ab"}}},
                                  {{{"a", "b"}}},
                                  {{{"a"}, {"b"}}},
                                  {{{"a"}, {}, {"b"}}},
                                  {{{"a"}, {}, {}, {{"b", ""}}}}};
  specs.emplace_back(specs[0]).signature.is_partial = true;
  for (const char* options : {"experimental { collective_graph_key: 3 }",
                              "debug_options { debug_tensor_watch_opts { node_name: 'a' } }"}) {
    specs.emplace_back(specs[0]).Apply(FromText<tf::RunOptions>(options));
  }
  std::set<std::string> keys;
  for (const GraphSpec& spec : specs) keys.insert(spec.CacheKey());
  EXPECT_EQ(keys.size(), specs.size());
}

TEST_F(ClientGraphTest, IsRegisteredForAsLongAsItIsHeld) {
  auto graph = Build({{{"x"}, {"y"}}}).value();
  const std::string handle = graph->partitions().at(0)->run_fields.graph_handle();
  EXPECT_EQ(ps_.RegisterGraph.requests().at(0).session_handle(), "handle");
  EXPECT_OK(graph->CheckFeed(0, Tensor::Scalar(1.0F)));
  EXPECT_ERROR(graph->CheckFeed(0, Tensor::Scalar(1)), kInvalidArgument, "Cannot feed x");
  EXPECT_TRUE(ps_.DeregisterGraph.requests().empty());
  graph = nullptr;
  EXPECT_EQ(ps_.DeregisterGraph.requests(1)[0].graph_handle(), handle);
}

TEST_F(ClientGraphTest, AFailedRegistrationNamesItsTaskAndUndoesTheOthers) {
  ps_.RegisterGraph.Gives(NotFound("no kernel"));
  EXPECT_ERROR(Build({{{}, {"forth"}}}), kNotFound, "From " + kPsTask + ":\nno kernel");
  EXPECT_EQ(cluster_.local.on.DeregisterGraph.requests(1).size(), 1);
  EXPECT_TRUE(ps_.DeregisterGraph.requests().empty());
}

TEST_F(ClientGraphTest, OffersEdgesAndHasOwnStepIdsOnlyAmongTensordTasks) {
  const GraphSpec keyed{{{}, {"forth"}}, {}, 3};
  const auto with_stock = Build(keyed).value();
  EXPECT_TRUE(with_stock->shares_step_ids());
  EXPECT_TRUE(with_stock->partitions().at(0)->run_fields.tensord_offered_edges().empty());
  EXPECT_EQ(ps_.RegisterGraph.requests().back().collective_graph_key(), 3);

  TakeTasksForTensord();
  const auto without = Build(keyed).value();
  EXPECT_FALSE(without->shares_step_ids());
  EXPECT_EQ(without->partitions().at(0)->run_fields.tensord_offered_edges().size(), 1);
  EXPECT_EQ(without->partitions().back()->task->name, kLocalTask);
  EXPECT_EQ(ps_.RegisterGraph.requests().back().collective_graph_key(), 0);
}

}  // namespace
}  // namespace tensord
