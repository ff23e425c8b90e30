#include "tensord/lib/graph/functions/function_body.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/ir/older_graphs.h"

namespace tensord {
namespace {

using tensorflow::NodeDef;
using tensorflow::OpDef;

// How many tensors an argument of a checked node stands for.
int LengthOf(const OpDef::ArgDef& arg, const NodeDef& node, const OpDef& signature) {
  const bool is_typed_list = !arg.type_list_attr().empty();
  if (!is_typed_list && arg.number_attr().empty()) return 1;
  const tensorflow::AttrValue* value =
      FindAttr(node, signature, is_typed_list ? arg.type_list_attr() : arg.number_attr());
  if (value == nullptr) return 0;
  return is_typed_list ? value->list().type_size() : static_cast<int>(value->i());
}

class Instantiation {
 public:
  Instantiation(const tensorflow::FunctionDef& function, const NodeDef& call, FunctionBody& body)
      : function_(function), signature_(function.signature()), call_(call), body_(body) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const NodeTypes types, CheckNode(call_, signature_));
    RETURN_IF_ERROR(AddArgs(types));
    const NodeId first = body_.graph.size();
    for (const NodeDef& node : function_.node_def()) RETURN_IF_ERROR(AddNode(node));
    for (int i = 0; i < function_.node_def_size(); ++i) {
      for (const std::string& input : function_.node_def(i).input()) {
        RETURN_IF_ERROR(Connect(body_.graph[first + i], input));
      }
    }
    RETURN_IF_ERROR(AddResults(types));
    for (const auto& [output, name] : function_.control_ret()) {
      ASSIGN_OR_RETURN(const Named named, Find(name));
      body_.control_outputs.push_back(named.first);
    }
    std::sort(body_.control_outputs.begin(), body_.control_outputs.end());
    return body_.graph.CheckEdges();
  }

 private:
  // One node, or the consecutive _Arg nodes of an argument.
  struct Named {
    NodeId first = 0;
    int count = 1;
    bool is_arg = false;
  };

  absl::Status Declare(std::string_view name, Named named) {
    if (names_.try_emplace(name, named).second) return absl::OkStatus();
    return InvalidArgument("The name '", name, "' is not unique");
  }

  absl::StatusOr<Named> Find(std::string_view name) const {
    const auto found = names_.find(name);
    if (found == names_.end()) return InvalidArgument("Unknown node or argument '", name, "'");
    return found->second;
  }

  absl::Status AddArgs(const NodeTypes& types) {
    for (const OpDef::ArgDef& arg : signature_.input_arg()) {
      const int count = LengthOf(arg, call_, signature_);
      RETURN_IF_ERROR(Declare(arg.name(), {body_.graph.size(), count, true}));
      for (int i = 0; i < count; ++i) {
        const int index = body_.graph.size();
        body_.args.push_back(
            NodeBuilder(count == 1 ? arg.name() : absl::StrCat("_arg_", index), "_Arg")
                .Type("T", types.inputs[index].dtype)
                .Int("index", index)
                .AddTo(body_.graph));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddResults(const NodeTypes& types) {
    for (const OpDef::ArgDef& arg : signature_.output_arg()) {
      const auto source = function_.ret().find(arg.name());
      if (source == function_.ret().end()) {
        return InvalidArgument("Return ", arg.name(), " missing.");
      }
      Outputs values;
      RETURN_IF_ERROR(AppendTensors(source->second, values));
      if (values.size() != LengthOf(arg, call_, signature_)) {
        return InvalidArgument("The result '", arg.name(), "' cannot have ", values.size(),
                               " tensors");
      }
      for (const Output value : values) {
        const int index = static_cast<int>(body_.results.size());
        body_.results.push_back(NodeBuilder(absl::StrCat("_retval_", index), "_Retval")
                                    .Type("T", types.outputs[index].dtype)
                                    .Int("index", index)
                                    .Input(value)
                                    .AddTo(body_.graph));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(const NodeDef& original) {
    NodeDef node = original;
    RETURN_IF_ERROR(Substitute(*node.mutable_attr()));
    AddNewerAttrs(node);
    ASSIGN_OR_RETURN(const NodeId id, body_.graph.AddUnconnected(std::move(node)));
    if (const OpKind kind = body_.graph[id].kind; kind == OpKind::kArg || kind == OpKind::kRetval) {
      return InvalidArgument("A function cannot hold the op ", body_.graph[id].op());
    }
    return Declare(original.name(), {id});
  }

  // Gives each placeholder the value of the call's attr.
  absl::Status Substitute(google::protobuf::Map<std::string, tensorflow::AttrValue>& attrs) const {
    for (auto& [name, value] : attrs) {
      if (value.has_placeholder()) {
        const tensorflow::AttrValue* given = FindAttr(call_, signature_, value.placeholder());
        if (given == nullptr) {
          return InvalidArgument("No value for the attr '", value.placeholder(), "'");
        }
        value = *given;
      } else if (value.has_func()) {
        RETURN_IF_ERROR(Substitute(*value.mutable_func()->mutable_attr()));
      } else if (value.has_list()) {
        for (tensorflow::NameAttrList& function : *value.mutable_list()->mutable_func()) {
          RETURN_IF_ERROR(Substitute(*function.mutable_attr()));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status Connect(Node& node, std::string_view input) const {
    if (!absl::ConsumePrefix(&input, "^")) return AppendTensors(input, node.inputs);
    ASSIGN_OR_RETURN(const Named named, Find(input));
    for (int i = 0; i < named.count; ++i) node.controls.push_back(named.first + i);
    return absl::OkStatus();
  }

  // `text` is "arg" or "node:output", for a whole list, or either with ":index" for one tensor.
  absl::Status AppendTensors(std::string_view text, Outputs& tensors) const {
    const std::vector<std::string_view> parts = absl::StrSplit(text, ':');
    const auto unknown = [&] { return InvalidArgument("Unknown tensor '", text, "'"); };
    ASSIGN_OR_RETURN(const Named named, Find(parts[0]));
    int begin = 0;
    int count = named.count;
    const size_t list_parts = named.is_arg ? 1 : 2;
    if (parts.size() < list_parts || parts.size() > list_parts + 1) return unknown();
    if (!named.is_arg) {
      const Node& node = body_.graph[named.first];
      const auto& args = node.signature->output_arg();
      auto arg = args.begin();
      for (; arg != args.end() && arg->name() != parts[1]; ++arg) {
        begin += LengthOf(*arg, *node.def, *node.signature);
      }
      if (arg == args.end()) return unknown();
      count = LengthOf(*arg, *node.def, *node.signature);
    }
    if (parts.size() > list_parts) {
      int index = 0;
      if (!absl::SimpleAtoi(parts.back(), &index) || index < 0 || index >= count) return unknown();
      begin += index;
      count = 1;
    }
    if (tensors.size() + count > kMaxNodeArity) return InvalidArgument("Too many inputs");
    for (int i = begin; i < begin + count; ++i) {
      tensors.push_back(named.is_arg ? Output{named.first + i, 0} : Output{named.first, i});
    }
    return absl::OkStatus();
  }

  const tensorflow::FunctionDef& function_;
  const OpDef& signature_;
  const NodeDef& call_;
  FunctionBody& body_;
  absl::flat_hash_map<std::string_view, Named> names_;
};

}  // namespace

absl::StatusOr<FunctionBody> FunctionBody::Instantiate(const tensorflow::NameAttrList& function,
                                                       const FunctionLibrary& library,
                                                       const OpRegistry& ops) {
  const tensorflow::FunctionDef* def = library.Find(function.name());
  if (def == nullptr) return NotFound("Function ", function.name(), " is not defined.");
  NodeDef call;
  *call.mutable_attr() = function.attr();
  FunctionBody body{Graph(ops, library), {}, {}, {}};
  if (const absl::Status status = Instantiation(*def, call, body).Run(); !status.ok()) {
    return WithPrefix(absl::StrCat("In function ", function.name(), ": "), status);
  }
  return body;
}

std::vector<NodeId> FunctionBody::SideEffects() const {
  std::vector<NodeId> effects = control_outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.signature->is_stateful() && node.kind != OpKind::kArg &&
        node.kind != OpKind::kRetval &&
        !std::binary_search(control_outputs.begin(), control_outputs.end(), id)) {
      effects.push_back(id);
    }
  }
  return effects;
}

int FunctionBody::ArgumentReturnedAs(int result) const {
  NodeId id = graph[results[result]].inputs[0].node;
  while (graph[id].kind == OpKind::kIdentity) id = graph[id].inputs[0].node;
  return graph[id].kind == OpKind::kArg ? id : -1;
}

tensorflow::NameAttrList CalleeOf(const Node& call) {
  if (call.kind == OpKind::kPartitionedCall) return call.attr("f").func();
  tensorflow::NameAttrList function;
  function.set_name(call.op());
  *function.mutable_attr() = call.def->attr();
  return function;
}

}  // namespace tensord
