#include "tensord/runtime/rpc/server_flags.h"

#include <limits>
#include <string>
#include <utility>

#include "absl/flags/declare.h"
#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "absl/strings/escaping.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

ABSL_DECLARE_FLAG(std::string, cluster_spec);
ABSL_DECLARE_FLAG(std::string, job_name);
ABSL_DECLARE_FLAG(int, task_id);
ABSL_DECLARE_FLAG(int, cpu_devices);
ABSL_DECLARE_FLAG(double, session_gc_seconds);
ABSL_DECLARE_FLAG(std::string, session_config);
ABSL_DECLARE_FLAG(double, peer_timeout_seconds);
ABSL_DECLARE_FLAG(double, drain_seconds);

namespace tensord {
namespace {

// What is not set has its flag's default.
struct Flags {
  std::string cluster_spec = absl::GetFlag(FLAGS_cluster_spec);
  std::string job_name = absl::GetFlag(FLAGS_job_name);
  int task_id = absl::GetFlag(FLAGS_task_id);
  int cpu_devices = absl::GetFlag(FLAGS_cpu_devices);
  double session_gc_seconds = absl::GetFlag(FLAGS_session_gc_seconds);
  std::string session_config = absl::GetFlag(FLAGS_session_config);

  void Set() const {
    absl::SetFlag(&FLAGS_cluster_spec, cluster_spec);
    absl::SetFlag(&FLAGS_job_name, job_name);
    absl::SetFlag(&FLAGS_task_id, task_id);
    absl::SetFlag(&FLAGS_cpu_devices, cpu_devices);
    absl::SetFlag(&FLAGS_session_gc_seconds, session_gc_seconds);
    absl::SetFlag(&FLAGS_session_config, session_config);
  }
};

absl::StatusOr<GrpcServer::Options> OptionsFrom(const Flags& flags) {
  const Flags defaults;
  flags.Set();
  absl::StatusOr<GrpcServer::Options> options = ServerOptionsFromFlags();
  defaults.Set();
  return options;
}

constexpr char kSpec[] = "ps|a:1;b:2,worker|c:3";

TEST(ServerFlagsTest, NoFlagsMeanOneLocalTask) {
  ASSERT_OK_AND_ASSIGN(const auto options, OptionsFrom({}));
  ASSERT_EQ(options.server.cluster().job_size(), 1);
  EXPECT_EQ(options.server.cluster().job(0).tasks().at(0), "localhost:2222");
  EXPECT_EQ(options.server.job_name(), "localhost");
  EXPECT_EQ(options.server.default_session_config().device_count().at("CPU"), 1);
  EXPECT_EQ(options.session_gc, absl::ZeroDuration());
}

TEST(ServerFlagsTest, EachFlagReachesTheOptions) {
  ASSERT_OK_AND_ASSIGN(const auto options, OptionsFrom({kSpec, "ps", 1, 4, 1.5}));
  EXPECT_EQ(options.server.cluster().job_size(), 2);
  EXPECT_EQ(options.server.job_name(), "ps");
  EXPECT_EQ(options.server.task_index(), 1);
  EXPECT_EQ(options.server.default_session_config().device_count().at("CPU"), 4);
  EXPECT_EQ(options.session_gc, absl::Milliseconds(1500));
}

TEST(ServerFlagsTest, TheSessionConfigGivesAllButTheNumberOfDevices) {
  tensorflow::ConfigProto given;
  given.set_intra_op_parallelism_threads(3);
  (*given.mutable_device_count())["CPU"] = 9;
  const std::string encoded = absl::Base64Escape(given.SerializeAsString());
  ASSERT_OK_AND_ASSIGN(const auto options, OptionsFrom({kSpec, "ps", 0, 2, 0, encoded}));
  EXPECT_EQ(options.server.default_session_config().intra_op_parallelism_threads(), 3);
  EXPECT_EQ(options.server.default_session_config().device_count().at("CPU"), 2);
}

TEST(ServerFlagsTest, APeerTimeoutOfZeroMeansNever) {
  const absl::FlagSaver restore;
  EXPECT_EQ(OptionsFrom({}).value().faults.peer_timeout, absl::Seconds(30));
  absl::SetFlag(&FLAGS_peer_timeout_seconds, 0);
  EXPECT_EQ(OptionsFrom({}).value().faults.peer_timeout, absl::InfiniteDuration());
}

TEST(ServerFlagsTest, RefusesImpossibleTimes) {
  const absl::FlagSaver restore;
  absl::SetFlag(&FLAGS_drain_seconds, -1);
  EXPECT_ERROR(OptionsFrom({}), kInvalidArgument, "--drain_seconds: want 0 or more");
  for (const double seconds : {-1.0, 0.5, 1e9, std::numeric_limits<double>::quiet_NaN()}) {
    absl::SetFlag(&FLAGS_peer_timeout_seconds, seconds);
    EXPECT_ERROR(OptionsFrom({}), kInvalidArgument, "--peer_timeout_seconds: want 0, or 1 to");
  }
}

TEST(ServerFlagsTest, AnErrorNamesTheFlagAndTheCause) {
  const std::pair<Flags, const char*> cases[] = {
      {{""}, "--cluster_spec: it names no job"},
      {{"ps|a"}, "--cluster_spec: /job:ps/replica:0/task:0: want an address as host:port, got 'a'"},
      {{kSpec}, "--job_name: want one of the jobs in --cluster_spec (ps, worker), got ''"},
      {{"ps|a:1", "chief"}, "--job_name: want one of the jobs in --cluster_spec (ps), got 'chief'"},
      {{kSpec, "ps", 2}, "--task_id: the job ps has tasks 0 to 1, not 2"},
      {{kSpec, "ps", -1}, "--task_id: the job ps has tasks 0 to 1, not -1"},
      {{"ps|5@a:1;b:2"}, "--task_id: the job ps has tasks 1, 5, not 0"},
      {{kSpec, "ps", 0, 1, 0, "?"}, "--session_config: want a serialized ConfigProto"},
      {{kSpec, "ps", 0, 1, 0, "////"}, "--session_config: want a serialized ConfigProto"},
      {{kSpec, "ps", 0, 0}, "--cpu_devices: want 1 to 1024, got 0"},
      {{kSpec, "ps", 0, 1025}, "--cpu_devices: want 1 to 1024, got 1025"},
      {{kSpec, "ps", 0, 1, -1}, "--session_gc_seconds: want 0 or more, got -1"},
      {{kSpec, "ps", 0, 1, std::numeric_limits<double>::quiet_NaN()}, "--session_gc_seconds"},
  };
  for (const auto& [flags, message] : cases) {
    EXPECT_ERROR(OptionsFrom(flags), kInvalidArgument, message);
  }
}

}  // namespace
}  // namespace tensord
