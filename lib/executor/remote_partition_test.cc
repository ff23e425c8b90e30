#include "tensord/lib/executor/remote_partition.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/graph/function_graph.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct KeptPartition : RemoteFunctions::Partition {
  StepGraph::Partition partition;
};

struct Table : Resource {
  static constexpr std::string_view kTypeName = "Table";
};

class RemotePartitionTest : public testing::Test, RemoteFunctions {
 protected:
  // A function that reads five variables on a ps, and there runs `more`.
  void Create(const std::string& more = "") {
    std::string text =
        "def F(v0: resource; v1: resource; v2: resource; v3: resource; v4: resource) -> () "
        "stateful\n";
    FunctionGraph::Options options{&TestOps(), nullptr, TestDevices(), TestDevices()[kWorker].name};
    for (int i = 0; i < 5; ++i) {
      absl::StrAppend(&text, "r", i, " = VarIsInitializedOp(v", i, ")\n");
      options.resource_devices[i] = TestDevices()[kPs0].name;
      args_.push_back(Tensor::Scalar(ResourceHandle(AddressOf(absl::StrCat("first", i)))));
    }
    FunctionLibrary library;
    ASSERT_OK(library.Add(ParseGraph(text + more).library()));
    tensorflow::NameAttrList function;
    function.set_name("F");
    ASSERT_OK_AND_ASSIGN(FunctionGraph graph, FunctionGraph::Build(function, library, options));
    remote_ = RemotePartition::Create(*this, graph.partitions.at(1), TestOps(), options_).value();
  }

  static ResourceHandle::Address AddressOf(std::string name) {
    return {TestDevices()[kPs0].name, "c", std::move(name), std::string(Table::kTypeName), {}};
  }
  void Change(int arg, const std::string& name) {
    args_[arg] = Tensor::Scalar(ResourceHandle(AddressOf(name)));
  }
  // The positions of the arguments that a call feeds.
  std::string Fed() {
    const RemotePartition::Prepared prepared = remote_->For(args_).value();
    const StepGraph::Partition& partition = static_cast<KeptPartition&>(*prepared).partition;
    const Graph graph = Graph::FromGraphDef(partition.graph, TestOps()).value();
    EXPECT_EQ(NodesWithOp(graph, "_Recv").size(), partition.feeds.size());
    std::string fed;
    for (const StepGraph::Endpoint& feed : partition.feeds) absl::StrAppend(&fed, feed.index);
    return fed;
  }

  absl::StatusOr<std::shared_ptr<Partition>> Prepare(
      StepGraph::Partition partition, const tensorflow::GraphOptions& /*options*/) override {
    auto kept = std::make_shared<KeptPartition>();
    kept->partition = std::move(partition);
    return kept;
  }
  void Run(Call /*call*/, DoneWith<Tensors> done) override { done(Unimplemented("unused")); }

  const tensorflow::GraphOptions options_;
  std::unique_ptr<RemotePartition> remote_;
  std::vector<Tensor> args_;
};

TEST_F(RemotePartitionTest, FeedsOnlyTheHandlesThatHaveChanged) {
  Create();
  EXPECT_EQ(Fed(), "");
  const RemotePartition::Prepared first = remote_->For(args_).value();
  Change(1, "first1");  // An equal handle.
  EXPECT_EQ(remote_->For(args_).value(), first);

  Change(1, "other");
  EXPECT_EQ(Fed(), "1");
  const RemotePartition::Prepared second = remote_->For(args_).value();
  Change(1, "first1");
  EXPECT_EQ(remote_->For(args_).value(), second);
}

TEST_F(RemotePartitionTest, StopsRegisteringWhenHandlesKeepChanging) {
  Create();
  std::vector<std::string> fed = {Fed()};
  for (int arg = 0; arg < 3; ++arg) {
    Change(arg, "other");
    fed.push_back(Fed());
  }
  EXPECT_EQ(fed, (std::vector<std::string>{"", "0", "01", "01234"}));
}

TEST_F(RemotePartitionTest, APartitionWithASeededOpIsNeverRegisteredAgain) {
  Create(R"(shape = Const() dtype=DT_INT32 value=1 @/job:ps/task:0
            noise = RandomUniform(shape:output:0) T=DT_INT32 seed=7 @/job:ps/task:0)");
  const RemotePartition::Prepared first = remote_->For(args_).value();
  Change(0, "other");
  EXPECT_EQ(remote_->For(args_).value(), first);
}

TEST_F(RemotePartitionTest, KeepsNoResourceAlive) {
  Create();
  const std::shared_ptr<ResourceMgr> resources = ResourceMgr::Create("c");
  args_[0] = Tensor::Scalar(ResourceHandle(AddressOf("owned"), resources));
  const std::weak_ptr<Table> table =
      resources
          ->LookupOrCreate<Table>(args_[0].scalar<ResourceHandle>(),
                                  [] { return std::make_shared<Table>(); })
          .value();
  EXPECT_EQ(Fed(), "");
  EXPECT_FALSE(table.expired());
  args_.clear();
  EXPECT_TRUE(table.expired());
}

}  // namespace
}  // namespace tensord
