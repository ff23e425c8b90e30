#include "tensord/runtime/commands/commands.h"

#include <cstdlib>
#include <iostream>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tensord/lib/graph/model/model_file.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/saved_model.pb.h"
#include "tensord/runtime/commands/model_check.h"
#include "tensord/runtime/commands/op_list.h"

namespace tensord {
namespace {

using Arguments = absl::Span<const std::string_view>;

constexpr int kWillNotRun = 1;
constexpr int kTrouble = 2;

// Names come from the file, and must neither break the line nor steer the terminal.
void PrintLine(std::ostream& out, std::string_view text) {
  out << absl::StrReplaceAll(absl::CEscape(text), {{"\\'", "'"}, {"\\\"", "\""}}) << '\n';
}

absl::StatusOr<int> Ops(Arguments arguments, const OpRegistry& ops) {
  if (!arguments.empty()) return InvalidArgument("usage: tensord ops");
  for (const std::string& line : ListOps(ops)) PrintLine(std::cout, line);
  return EXIT_SUCCESS;
}

absl::StatusOr<int> Check(Arguments arguments, const OpRegistry& ops) {
  if (arguments.size() != 1 || absl::StartsWith(arguments[0], "-")) {
    return InvalidArgument("usage: tensord check FILE");
  }
  ASSIGN_OR_RETURN(const tensorflow::SavedModel model, ReadModelFile(arguments[0]));
  bool will_run = true;
  for (const tensorflow::MetaGraphDef& meta_graph : model.meta_graphs()) {
    const std::string tags = model.meta_graphs_size() > 1 ? TagsOf(meta_graph) + " " : "";
    for (const std::string& line : FindObstacles(meta_graph.graph_def(), ops)) {
      PrintLine(std::cout, tags + line);
      will_run = false;
    }
  }
  PrintLine(std::cout, will_run ? "The model will run." : "The model will not run.");
  return will_run ? EXIT_SUCCESS : kWillNotRun;
}

}  // namespace

std::optional<int> RunCommand(Arguments arguments, const OpRegistry& ops) {
  if (arguments.empty() || (arguments[0] != "ops" && arguments[0] != "check")) return std::nullopt;
  absl::StatusOr<int> result = (arguments[0] == "ops" ? Ops : Check)(arguments.subspan(1), ops);
  if (!std::cout.flush()) result = Unavailable("cannot write to the standard output");
  if (result.ok()) return *result;
  PrintLine(std::cerr, absl::StrCat("tensord: ", result.status().message()));
  return kTrouble;
}

}  // namespace tensord
