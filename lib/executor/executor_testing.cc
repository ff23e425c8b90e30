#include "tensord/lib/executor/executor_testing.h"

#include <atomic>
#include <future>
#include <new>
#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/lib/framework/variable_writer.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Result = absl::StatusOr<Tensor>;

struct Int {
  explicit Int(const Attrs& attrs)
      : value(Tensor::Scalar(static_cast<int32_t>(attrs.Int("value")))) {}
  Result operator()(Context& /*context*/) const { return value; }
  Tensor value;
};

struct Add {
  Result operator()(Context& /*context*/, const Tensor& x, const Tensor& y) const {
    return Tensor::Scalar(x.scalar<int32_t>() + y.scalar<int32_t>());
  }
};

struct Less {
  Result operator()(Context& /*context*/, const Tensor& x, const Tensor& y) const {
    return Tensor::Scalar(x.scalar<int32_t>() < y.scalar<int32_t>());
  }
};

struct Fail {
  Result operator()(Context& /*context*/) const { return OutOfRange("failed on purpose"); }
};

struct Throw {
  Result operator()(Context& /*context*/) const { throw std::bad_alloc(); }
};

struct Hang {
  void operator()(Context& context, Done done) const {
    // The subscription lives in its own callback, which cancellation destroys.
    auto subscription = std::make_shared<Cancellation::Subscription>();
    *subscription = context.step().cancellation.OnCancel(
        [subscription, done = std::move(done)](absl::Status why) mutable { done(std::move(why)); });
  }
};

std::weak_ptr<Variable> latest_variable;

struct Var {
  Var() { latest_variable = variable; }
  Result operator()(Context& /*context*/) const { return Tensor::Scalar(variable); }
  VariableRef variable = std::make_shared<Variable>("test_variable", DataType::kInt32);
};

struct Set {
  Result operator()(Context& context, const Tensor& ref, const Tensor& value) const {
    Variable& variable = *ref.scalar<VariableRef>();
    VariableWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({&variable}));
    writer.Assign(variable, value);
    return ref;
  }
};

struct Count {
  Result operator()(Context& /*context*/) const { return Tensor::Scalar<int32_t>(++runs); }
  mutable std::atomic<int32_t> runs = 0;
};

std::vector<std::string> Words(std::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty());
}

void MakeTerminal(tf::NodeDef& node, const std::string& device) {
  node.set_op(node.op() == "Feed" ? "_Recv" : "_Send");
  auto& attrs = *node.mutable_attr();
  attrs["tensor_name"].set_s(node.name());
  attrs["send_device"].set_s(device);
  attrs["recv_device"].set_s(device);
  attrs["send_device_incarnation"].set_i(1);
  attrs["client_terminated"].set_b(true);
}

void SetAttrs(std::string_view text, const tf::OpDef& signature, tf::NodeDef& node) {
  std::map<std::string, std::string> given;
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    given.insert(absl::StrSplit(word, absl::MaxSplits('=', 1)));
  }
  for (const tf::OpDef::AttrDef& attr : signature.attr()) {
    if (attr.type() == "type") given.emplace(attr.name(), "DT_INT32");
    if (attr.type() == "list(type)") given.emplace(attr.name(), "[DT_INT32]");
    if (attr.name() == "N") given.emplace("N", "2");
    if (const auto value = given.find(attr.name()); value != given.end()) {
      (*node.mutable_attr())[attr.name()] = ParseAttrValue(attr.type(), value->second).value();
    }
  }
}

void ParseSignature(std::string_view line, tf::FunctionDef& function) {
  std::string args;
  std::string results;
  tf::OpDef& signature = *function.mutable_signature();
  CHECK(RE2::FullMatch(line, R"(def (\w+)\((.*)\) -> \((.*)\))", signature.mutable_name(), &args,
                       &results))
      << line;
  for (const std::string& name : Words(args)) {
    signature.add_input_arg()->set_name(name);
    signature.mutable_input_arg()->rbegin()->set_type(tf::DT_INT32);
  }
  for (const std::string& word : Words(results)) {
    tf::OpDef::ArgDef& result = *signature.add_output_arg();
    result.set_name(absl::StrCat("result", signature.output_arg_size()));
    result.set_type(absl::EndsWith(word, ":bool") ? tf::DT_BOOL : tf::DT_INT32);
    (*function.mutable_ret())[result.name()] = absl::StripSuffix(word, ":bool");
  }
}

// In a function, the first output of the node "x" is spelled like "x:z:0".
void NameOutputs(const OpRegistry& ops, tf::FunctionDef& function) {
  const auto respell = [&](std::string& input) {
    for (const tf::NodeDef& node : function.node_def()) {
      if (node.name() != input) continue;
      const tf::OpDef* signature = ops.FindSignature(node.op());
      absl::StrAppend(&input, ":", signature ? signature->output_arg(0).name() : "result1", ":0");
    }
  };
  for (tf::NodeDef& node : *function.mutable_node_def()) {
    for (std::string& input : *node.mutable_input()) respell(input);
  }
  for (auto& [name, source] : *function.mutable_ret()) respell(source);
}

std::string KeyOf(const Edge& edge, Context::Position position) {
  if (position.frame == 0) return edge.tensor_name();
  return absl::StrCat(edge.tensor_name(), " ", position.frame, ":", position.iteration);
}

}  // namespace

VariableRef LatestTestVariable() { return latest_variable.lock(); }

void RegisterTestOps(OpRegistry& ops) {
  for (const char* signature :
       {"Int() -> (y: int32) {value: int}", "Fail(x: int32) -> (y: int32)",
        "Throw(x: int32) -> (y: int32)", "Hang(x: int32) -> (y: int32)",
        "Var() -> (ref: Ref(int32)) stateful", "Set(ref: Ref(int32); x: int32) -> (y: Ref(int32))",
        "Count() -> (y: int32) {tag: int = 0} stateful"}) {
    CHECK_OK(ops.Declare(signature));
  }
  ops.Add<Int>("Int").Add<Add>("AddV2").Add<Less>("Less").Add<Fail>("Fail").Add<Throw>("Throw");
  ops.Add<Hang>("Hang").Add<Var>("Var").Add<Set>("Set").Add<Count>("Count");
}

tf::GraphDef ParseTestGraph(std::string_view text, const OpRegistry& ops,
                            const std::string& device) {
  static const LazyRE2 kNode = {R"((\S+) = (\w+)\((.*?)\)(.*?)(?: @(\S+))?)"};
  tf::GraphDef graph;
  tf::FunctionDef* function = nullptr;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::StartsWith(line, "def ")) {
      function = graph.mutable_library()->add_function();
      ParseSignature(line, *function);
      continue;
    }
    tf::NodeDef& node = function != nullptr ? *function->add_node_def() : *graph.add_node();
    std::string inputs;
    std::string attrs;
    CHECK(RE2::FullMatch(line, *kNode, node.mutable_name(), node.mutable_op(), &inputs, &attrs,
                         node.mutable_device()))
        << line;
    for (const std::string& input : Words(inputs)) node.add_input(input);
    if (function == nullptr && node.device().empty()) node.set_device(device);
    if (node.op() == "Feed" || node.op() == "Fetch") MakeTerminal(node, device);
    if (const tf::OpDef* signature = ops.FindSignature(node.op()))
      SetAttrs(attrs, *signature, node);
  }
  for (tf::FunctionDef& each : *graph.mutable_library()->mutable_function()) NameOutputs(ops, each);
  return graph;
}

struct TestRendezvous::Table {
  void Recv(const std::string& name, DoneWith<Tensor> done) {
    std::optional<Result> known;
    {
      MutexLock lock(mu);
      if (auto sent = values.extract(name)) {
        known = std::move(sent.mapped());
      } else if (!aborted.ok()) {
        known = aborted;
      } else {
        waiting[name] = std::move(done);
        return;
      }
    }
    done(*std::move(known));
  }

  void Abort(const absl::Status& why) {
    std::map<std::string, DoneWith<Tensor>> failed;
    {
      MutexLock lock(mu);
      aborted = why;
      failed.swap(waiting);
    }
    for (auto& [name, done] : failed) done(why);
  }

  Mutex mu;
  absl::Status aborted ABSL_GUARDED_BY(mu);
  std::map<std::string, Result> values ABSL_GUARDED_BY(mu);
  std::map<std::string, DoneWith<Tensor>> waiting ABSL_GUARDED_BY(mu);
};

TestRendezvous::TestRendezvous(const Cancellation& cancellation)
    : table_(std::make_shared<Table>()),
      on_cancel_(
          cancellation.OnCancel([table = table_](const absl::Status& why) { table->Abort(why); })) {
}

TestRendezvous::~TestRendezvous() = default;

absl::Status TestRendezvous::Send(const Edge& edge, Context::Position position, Tensor value) {
  Put(KeyOf(edge, position), std::move(value));
  return absl::OkStatus();
}

void TestRendezvous::Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) {
  table_->Recv(KeyOf(edge, position), std::move(done));
}

void TestRendezvous::Put(const std::string& name, Result value) {
  DoneWith<Tensor> done;
  {
    MutexLock lock(table_->mu);
    auto reader = table_->waiting.extract(name);
    if (!reader) {
      table_->values[name] = std::move(value);
      return;
    }
    done = std::move(reader.mapped());
  }
  done(std::move(value));
}

Result TestRendezvous::Take(const std::string& name) {
  std::promise<Result> promise;
  std::future<Result> value = promise.get_future();
  table_->Recv(name, [promise = std::move(promise)](Result sent) mutable {
    promise.set_value(std::move(sent));
  });
  return value.get();
}

std::map<std::string, int> TestRendezvous::Contents() const {
  std::map<std::string, int> contents;
  MutexLock lock(table_->mu);
  for (const auto& [name, value] : table_->values) {
    contents[name] = value->has_value() ? value->scalar<int32_t>() : kDead;
  }
  return contents;
}

void TestStep::Start(const Executor& executor, const std::map<std::string, int>& feeds) {
  for (const auto& [name, value] : feeds) rendezvous.Put(name, Tensor::Scalar<int32_t>(value));
  options.rendezvous = &rendezvous;
  std::promise<absl::Status> promise;
  outcome = promise.get_future();
  executor.Run(options, [promise = std::move(promise)](absl::Status status) mutable {
    promise.set_value(std::move(status));
  });
}

ExecutorTester::ExecutorTester(int num_threads)
    : env_(std::make_shared<ExecutorEnv>()), pool_(num_threads) {
  RegisterTestOps(ops_);
  env_->ops = &ops_;
  env_->pool = &pool_;
  env_->devices = {{kDevice, 1, std::make_shared<ResourceMgr>("a")},
                   {kSecondDevice, 2, std::make_shared<ResourceMgr>("a")}};
  env_->kernels = std::make_shared<KernelCache>();
}

absl::StatusOr<std::shared_ptr<const Executor>> ExecutorTester::Create(std::string_view graph,
                                                                       Executor::Options options) {
  return Executor::Create(env_, ParseTestGraph(graph, ops_, kDevice), options);
}

absl::StatusOr<ExecutorTester::Values> ExecutorTester::Run(std::string_view graph,
                                                           const Values& feeds) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Executor> executor, Create(graph));
  absl::StatusOr<Values> first;
  for (int run = 0; run < 3; ++run) {
    TestStep step;
    step.Start(*executor, feeds);
    const absl::Status status = step.Wait();
    const auto outcome = status.ok() ? absl::StatusOr<Values>(step.rendezvous.Contents()) : status;
    if (run == 0) first = outcome;
    if (outcome.status().code() != first.status().code() || (outcome.ok() && *outcome != *first)) {
      return Internal("Run ", run, " differs from the first: ", status.ToString());
    }
  }
  return first;
}

}  // namespace tensord
