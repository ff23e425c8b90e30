// The input is a GraphDef, binary or text. It goes through all of the master's passes, and each
// partition is compiled as a worker would.
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "tensord/lib/executor/executor.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/graph/session_graph.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/lib/kernels/array/graph_ops.h"
#include "tensord/lib/kernels/function/function_ops.h"
#include "tensord/protobuf/config.pb.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

using google::protobuf::TextFormat;
using tensorflow::GraphDef;

struct IgnoredErrors final : google::protobuf::io::ErrorCollector {
  void RecordError(int /*line*/, int /*column*/, absl::string_view /*message*/) override {}
};

// One task that has every device.
struct FuzzTask {
  FuzzTask() {
    RegisterGraphOps(ops);
    RegisterFunctionOps(ops);
    *env = {&ops, &pool, TestDevices()};
    for (Device& device : env->devices) device.resources = std::make_shared<ResourceMgr>("fuzz");
  }

  OpRegistry ops;
  ThreadPool pool{1};
  const std::shared_ptr<ExecutorEnv> env = std::make_shared<ExecutorEnv>();
};

// A changed byte seldom leaves a binary message whole, so text reaches further.
bool ParseEitherForm(std::string_view input, GraphDef& graph) {
  IgnoredErrors errors;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(100);
  return parser.ParseFromString(input, &graph) || graph.ParseFromString(input);
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  static absl::NoDestructor<FuzzTask> task;
  GraphDef graph;
  if (!ParseEitherForm(input, graph)) return InvalidArgument("Not a GraphDef");
  // A worker takes graphs from any master, not only those that ours would pass.
  Executor::Create(task->env, graph, {}).IgnoreError();

  StepSignature signature;
  for (const tensorflow::NodeDef& node : graph.node()) {
    if (node.op() == "Placeholder") signature.feeds.push_back(node.name());
    signature.fetches = {node.name()};
  }
  ASSIGN_OR_RETURN(
      const auto session,
      SessionGraph::Create(std::move(graph), {}, {&task->ops, &task->pool, TestDevices()}));
  ASSIGN_OR_RETURN(StepGraph step, session->BuildStep(signature));
  for (StepGraph::Partition& partition : step.partitions) {
    RETURN_IF_ERROR(Executor::Create(task->env, std::move(partition.graph), {}).status());
  }
  return absl::OkStatus();
}

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const char* text : {
           R"(a = Const() value=2 @/job:worker/replica:0/task:0/device:CPU:0
              b = Identity(a) @/job:worker/replica:0/task:0/device:CPU:0)",
           R"(a = Placeholder()
              b = Placeholder() dtype=DT_BOOL
              c = Enter(a) frame_name='f'
              d = Enter(b) T=DT_BOOL frame_name='f' is_constant=true
              e = Merge(c, i)
              f = LoopCond(d, ^e)
              g = Switch(e, f)
              h = Identity(g:1) @/job:ps/task:1
              i = NextIteration(h)
              j = Exit(g))",
           R"(def F(x: float) -> (y: float)
              n = Identity(x) @/job:ps
              return n:output:0
              def G(x: float) -> (y: float)
              n = F(x)
              return n:y:0
              a = Placeholder()
              b = Placeholder() dtype=DT_BOOL
              c = If(b, a) Tcond=DT_BOOL Tin=[DT_FLOAT] Tout=[DT_FLOAT] )"
           R"(then_branch=F else_branch=G _lower_using_switch_merge=true
              d = PartitionedCall(c) f=G Tin=[DT_FLOAT] Tout=[DT_FLOAT] _class=loc:@a)",
           R"(def C(x: float; b: bool) -> (y: bool)
              return b
              def B(x: float; b: bool) -> (y: float; c: bool)
              n = Const() value=1 @/job:ps
              return n:output:0, b
              a = Placeholder()
              b = Placeholder() dtype=DT_BOOL
              c = While(a, b) T=[DT_FLOAT,DT_BOOL] cond=C body=B _lower_using_switch_merge=true)",
       }) {
    const GraphDef graph = ParseGraph(text);
    seeds.push_back(graph.SerializeAsString());
    TextFormat::Printer printer;
    printer.SetSingleLineMode(true);
    CHECK(printer.PrintToString(graph, &seeds.emplace_back()));
  }
  return seeds;
}

}  // namespace tensord
