#include "tensord/runtime/rendezvous/rpc_log.h"

#include "gtest/gtest.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

tensorflow::LoggingResponse Ask(RpcLog& log, std::string_view request) {
  return log.Serve(FromText<tensorflow::LoggingRequest>(request));
}

TEST(RpcLog, StaysOnUntilEveryTracerHasTurnedItOff) {
  RpcLog log;
  Ask(log, "disable_rpc_logging: true");
  for (int i = 0; i < 2; ++i) Ask(log, "enable_rpc_logging: true");
  Ask(log, "disable_rpc_logging: true");
  EXPECT_TRUE(log.enabled());
  Ask(log, "disable_rpc_logging: true");
  EXPECT_FALSE(log.enabled());
}

TEST(RpcLog, GivesAStepOnceAndForgetsOldOnes) {
  RpcLog log;
  for (StepId step = 0; step < 2000; ++step) log.Record(step, Edge("from", 1, "to", "x"), 8, 0);
  const auto response = Ask(log, "fetch_step_id: [0, 1999, 1999]");
  ASSERT_EQ(response.step_size(), 1);
  const tensorflow::DeviceStepStats& device = response.step(0).step_stats().dev_stats(0);
  EXPECT_EQ(device.device(), "to");
  EXPECT_EQ(device.node_stats(0).timeline_label(), "[8B] [0.0Mb/s] x from from to to");
}

}  // namespace
}  // namespace tensord
