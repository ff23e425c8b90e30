#include "tensord/runtime/core/cluster_spec.h"

#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(ParseClusterSpec, ReadsJobsAsPeopleTypeThem) {
  const TaskAddresses expected = {{TaskName("ps", 0), "a.example:1"},
                                  {TaskName("ps", 1), "[::1]:2"},
                                  {TaskName("worker", 0), "10.0.0.1:3"}};
  for (const char* spec : {"ps|a.example:1;[::1]:2,worker|10.0.0.1:3",
                           " ps | a.example:1 ; [::1]:2; ,\r\n worker|10.0.0.1:3,\n"}) {
    ASSERT_OK_AND_ASSIGN(const tensorflow::ClusterDef cluster, ParseClusterSpec(spec));
    EXPECT_EQ(AddressesOf(cluster).value(), expected);
  }
}

TEST(ParseClusterSpec, AGivenIndexReplacesThePosition) {
  const TaskAddresses expected = {
      {TaskName("ps", 7), "a:1"}, {TaskName("ps", 1), "b:2"}, {TaskName("ps", 0), "[::1]:3"}};
  ASSERT_OK_AND_ASSIGN(const auto cluster, ParseClusterSpec("ps|7@a:1;b:2; 0 @ [::1]:3"));
  EXPECT_EQ(AddressesOf(cluster).value(), expected);
}

TEST(ParseClusterSpec, ATaskMayHaveReplicas) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, ParseClusterSpec("ps|3@a:1 + b:1"));
  EXPECT_EQ(cluster.job(0).tasks().at(3), "a:1,b:1");
  const TaskAddresses expected = {{"/job:ps/replica:0/task:3", "a:1"},
                                  {"/job:ps/replica:1/task:3", "b:1"}};
  EXPECT_EQ(AddressesOf(cluster).value(), expected);
}

TEST(ParseClusterSpec, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "no job"},
      {"ps|a:1,b:2", "name|host:port;host:port, got 'b:2'"},
      {"ps|a:1;worker|b:2", "name|host:port"},
      {"ps|a", "/job:ps/replica:0/task:0: want an address as host:port, got 'a'"},
      {"ps|a:1;;b:2", "task:1: want an address"},
      {"ps|a:65536", "got 'a:65536'"},
      {"ps|grpc://a:1", "got 'grpc://a:1'"},
      {"ps|a:1,ps|b:1", "'ps' is listed twice"},
      {"ps|1@a:1;b:2", "task:1 is listed twice"},
      {"ps|x@a:1", "index@host:port, got 'x@a:1'"},
      {"ps|2147483648@a:1", "index@host:port"},
      {"ps|-1@a:1", "negative index"},
      {"ps|1@2@a:1", "got '2@a:1'"},
      {"p/s|a:1", "not 'p/s'"},
  };
  for (const auto& [spec, text] : cases)
    EXPECT_ERROR(ParseClusterSpec(spec), kInvalidArgument, text);
}

}  // namespace
}  // namespace tensord
