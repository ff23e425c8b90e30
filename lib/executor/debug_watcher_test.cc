#include "tensord/lib/executor/debug_watcher.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/executor/debug_dump.h"
#include "tensord/lib/executor/debug_op.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/config.pb.h"
#include "tensord/protobuf/event.pb.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

constexpr char kDeviceDirectory[] = "_tfdbg_device_,job_a,replica_0,task_0,device_CPU_0/";

class DebugWatcherTest : public testing::Test {
 protected:
  ~DebugWatcherTest() override { fs::remove_all(directory_); }

  tensorflow::DebugTensorWatch& Watch(const std::string& node, int output) {
    tensorflow::DebugTensorWatch& watch = *options_.add_debug_tensor_watch_opts();
    watch.set_node_name(node);
    watch.set_output_slot(output);
    watch.add_debug_ops("DebugIdentity");
    watch.add_debug_urls("file://" + directory_.string());
    return watch;
  }

  absl::Status Run(std::string_view graph) {
    ASSIGN_OR_RETURN(const auto executor, tester_.Create(graph, {nullptr, &options_}));
    TestStep step;
    step.Start(*executor);
    return step.Wait();
  }

  // The events in the files whose relative paths start with `prefix`.
  std::vector<tensorflow::Event> Dumps(const std::string& prefix) const {
    std::vector<tensorflow::Event> events;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(directory_)) {
      if (!file.is_regular_file() ||
          fs::relative(file, directory_).string().rfind(prefix, 0) != 0) {
        continue;
      }
      std::ifstream stream(file.path(), std::ios::binary);
      EXPECT_TRUE(events.emplace_back().ParseFromIstream(&stream));
    }
    return events;
  }

  const fs::path directory_ = fs::path(testing::TempDir()) / "dumps";
  tensorflow::DebugOptions options_;
  ExecutorTester tester_;
};

TEST_F(DebugWatcherTest, DumpsEachWatchedTensorOnceBesideItsGraph) {
  Watch("scope/x", 0);
  Watch("*", -1);
  Watch("in_another_partition", 0);
  ASSERT_OK(Run("scope/x = Int() value=3\n v = Var()"));
  const auto dumps = Dumps(absl::StrCat(kDeviceDirectory, "scope/x_0_DebugIdentity_"));
  ASSERT_EQ(dumps.size(), 1);
  EXPECT_EQ(dumps[0].summary().value(0).node_name(), "scope/x:0:DebugIdentity");
  EXPECT_EQ(DecodeTensor(dumps[0].summary().value(0).tensor())->scalar<int32_t>(), 3);
  EXPECT_EQ(Dumps(absl::StrCat(kDeviceDirectory, "v_0_DebugIdentity_")).size(), 1);
  EXPECT_EQ(Dumps(absl::StrCat(kDeviceDirectory, "_tfdbg_graph_hash")).size(), 1);
}

TEST_F(DebugWatcherTest, DescribesTheRunInJson) {
  Watch("x", 0);
  options_.set_global_step(12);
  ASSERT_OK(WriteDebugRunMetadata(options_, {3, 1, {"a:0", "b\"c"}, {"y:0"}, {}}));
  EXPECT_EQ(Dumps("_tfdbg_core_metadata_sessionrun00000000000003_").at(0).log_message().message(),
            R"({"global_step":12,"session_run_index":3,"executor_step_index":1,)"
            R"("input_names":["a:0","b\u0022c"],"output_names":["y:0"],"target_nodes":[]})");
}

TEST_F(DebugWatcherTest, RefusesWhatItCannotDo) {
  tensorflow::DebugTensorWatch& watch = Watch("*", -1);
  EXPECT_ERROR(Run("../../x = Int() value=3"), kInvalidArgument, "outside");
  watch.add_debug_ops("DebugNothing");
  EXPECT_ERROR(Run("x = Int() value=3"), kInvalidArgument, "DebugNothing");
  watch.set_tolerate_debug_op_creation_failures(true);
  EXPECT_OK(Run("x = Int() value=3"));
  watch.add_debug_urls("grpc://debugger");
  EXPECT_ERROR(Run("x = Int() value=3"), kUnimplemented, "grpc://debugger");
}

TEST(DebugOpTest, CountsAndSummarizesNumbers) {
  const Tensor values = Tensor::Vector<float>({NAN, -INFINITY, -1, 0, 1, 8});
  const auto apply = [&](std::string_view spec, const Tensor& value) {
    return DebugOp::Parse(spec, DataType::kFloat).value().Apply(value);
  };
  EXPECT_EQ(apply("DebugNanCount", values).value().scalar<int64_t>(), 1);
  const Tensor summary = apply("DebugNumericSummary(upper_bound=5)", values).value();
  EXPECT_EQ(summary.span<double>(),
            (std::vector<double>{1, 6, 1, 1, 1, 1, 1, 1, -1, 8, 2, 12.5, 1, 1, 6}));
  EXPECT_FALSE(apply("DebugNumericSummary(mute_if_healthy=true)", values.Rows(2, 6)));
  EXPECT_ERROR(DebugOp::Parse("DebugNanCount", DataType::kString), kInvalidArgument, "string");
  EXPECT_ERROR(DebugOp::Parse("DebugIdentity(x=1)", DataType::kFloat), kInvalidArgument, "x=1");
}

}  // namespace
}  // namespace tensord
