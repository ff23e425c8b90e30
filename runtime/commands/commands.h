// What the binary does besides serving.
#ifndef TENSORD_RUNTIME_COMMANDS_COMMANDS_H_
#define TENSORD_RUNTIME_COMMANDS_COMMANDS_H_

#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/op_registry.h"

namespace tensord {

inline constexpr std::string_view kCommandsHelp =
    "Instead of serving:\n\n"
    "  tensord ops\n"
    "      Lists the ops that this program runs, with their types.\n"
    "  tensord check FILE\n"
    "      Lists what it lacks for a GraphDef, MetaGraphDef or SavedModel, binary or text.\n"
    "      Exits with 0 if the model will run, 1 if not, and 2 if FILE is unreadable.\n";

// If the first argument names a command, runs it on stdout and stderr and returns its exit status.
std::optional<int> RunCommand(absl::Span<const std::string_view> arguments, const OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COMMANDS_COMMANDS_H_
