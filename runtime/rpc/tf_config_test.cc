#include "tensord/runtime/rpc/tf_config.h"

#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/cluster_spec.h"

namespace tensord {
namespace {

void ExpectTask(std::string_view json, std::string_view cluster_spec, std::string_view job,
                int index) {
  SCOPED_TRACE(json);
  ASSERT_OK_AND_ASSIGN(const auto server, ParseTfConfig(json, "default:1"));
  ASSERT_OK_AND_ASSIGN(const auto cluster, ParseClusterSpec(cluster_spec));
  EXPECT_EQ(AddressesOf(server.cluster()), AddressesOf(cluster));
  EXPECT_EQ(server.job_name(), job);
  EXPECT_EQ(server.task_index(), index);
}

TEST(TfConfigTest, ReadsWhatKubeflowSets) {
  ExpectTask(R"({"cluster":{"chief":["j-chief-0.ns.svc:2222"],"master":["m:1"],"ps":["a:1","b:2"],
      "worker":["c:3"]},"task":{"type":"ps","index":1,"trial":"7"},"environment":"cloud"})",
             "chief|j-chief-0.ns.svc:2222,master|m:1,ps|a:1;b:2,worker|c:3", "ps", 1);
}

TEST(TfConfigTest, ReadsSparseJobs) {
  ExpectTask(R"({"cluster":{"worker":{"7":"c:3","2":"d:4"}},"task":{"type":"worker","index":7}})",
             "worker|7@c:3;2@d:4", "worker", 7);
  ExpectTask(R"({"sparseCluster":{"worker":{"3":"c:3"},"ps":["a:1","b:2"]},
      "task":{"type":"worker","index":3}})",
             "ps|a:1;b:2,worker|3@c:3", "worker", 3);
}

TEST(TfConfigTest, ThePsOfASparseClusterKeepsItsIndex) {
  ExpectTask(R"({"sparseCluster":{"worker":{},"ps":["b:2"]},"task":{"type":"ps","index":1}})",
             "ps|1@b:2", "ps", 1);
}

TEST(TfConfigTest, AnEvaluatorIsInTheClusterOnlyIfListed) {
  const std::string listed = R"({"cluster":{"ps":["a:1"],"evaluator":["e:5"]},"task":)";
  ExpectTask(listed + R"({"type":"ps"}})", "ps|a:1,evaluator|e:5", "ps", 0);
  ExpectTask(listed + "{}}", "ps|a:1,evaluator|e:5", "ps", 0);
  ExpectTask(listed + R"({"type":"evaluator"}})", "ps|a:1,evaluator|e:5", "evaluator", 0);
  ExpectTask(R"({"cluster":{"ps":["a:1"]},"task":{"type":"evaluator","index":2}})",
             "evaluator|2@default:1", "evaluator", 2);
}

TEST(TfConfigTest, ToleratesWhatPeopleType) {
  ExpectTask(
      "\xEF\xBB\xBF {\r\n"
      R"("cluster": {" ps ": [" [::1]:1", "b:2 "], "worker": null, "chief": []},
                "task": {"type": "ps ", "index": " 1"}} )",
      "ps|[::1]:1;b:2", "ps", 1);
  ExpectTask(R"({"cluster":{"ps":["a:1"]}})", "ps|a:1", "ps", 0);
}

TEST(TfConfigTest, AValueThatNamesNothingGivesNothing) {
  for (const char* json : {"", " \n", "{}", R"({"cluster":{},"task":{},"environment":"local"})"}) {
    ASSERT_OK_AND_ASSIGN(const auto server, ParseTfConfig(json, "default:1"));
    EXPECT_FALSE(server.has_cluster()) << json;
  }
}

TEST(TfConfigTest, AnErrorShowsThePlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"{\n \"cluster\": ?}", "bad JSON at line 2, column 13"},
      {R"({"cluster": {"ps": ["a:1" "b:2"]}})", R"(["a:1"  <HERE> "b:2"])"},
      {R"({"cluster": {)", "bad JSON at line 1, column 14"},
      {"{} {}", "bad JSON at line 1"},
      {R"({"cluster":{"ps":["a:1"],"ps":["b:2"]}})", "bad JSON at line 1"},
      {"[]", "the whole value: want an object, got []"},
      {R"({"cluster":[]})", "cluster: want an object of jobs"},
      {R"({"cluster":{"ps":"a:1"}})", "cluster.ps: want a list of addresses"},
      {R"({"cluster":{"ps":["a:1","b"]}})", R"(cluster.ps[1]: want "host:port" or)"},
      {R"({"cluster":{"ps":["::1:2"]}})", R"("[IPv6]:port", got "::1:2")"},
      {R"({"cluster":{"ps":[2222]}})", "got 2222"},
      {R"({"cluster":{"ps":{"x":"a:1"}}})", R"(cluster.ps["x"]: want a task's index)"},
      {R"({"cluster":{"ps":{"1":"a:1","01":"b:2"}}})", "task 1 is listed twice"},
      {R"({"cluster":{"ps":["a:1"],"ps ":["b:2"]}})", "the job is listed twice"},
      {R"({"cluster":{"p/s":["a:1"]}})", "cluster: a job's name"},
      {R"({"clutser":{"ps":["a:1"]},"task":{"type":"ps"}})", "cluster: it is missing"},
      {R"({"cluster":{"ps":["a:1","b:2"]}})", R"(task.type: want one of the cluster's jobs (ps))"},
      {R"({"cluster":{"ps":["a:1"]},"task":{"type":"PS"}})", R"((ps), got "PS")"},
      {R"({"cluster":{"ps":["a:1"]},"task":{"type":"ps","index":1}})", "has tasks 0, not 1"},
      {R"({"task":"ps"})", "task: want an object"},
      {R"({"task":{"type":1}})", "task.type: want a job's name, got 1"},
      {R"({"task":{"index":0.5}})", "task.index: want a whole number from 0, got 0.5"},
      {R"({"task":{"index":-1}})", "task.index"},
      {R"({"task":{"index":1e30}})", "task.index"},
  };
  for (const auto& [json, message] : cases) {
    EXPECT_ERROR(ParseTfConfig(json, "default:1"), kInvalidArgument, message);
  }
}

}  // namespace
}  // namespace tensord
