#include "tensord/lib/graph/ir/function_library.h"

#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace tensord {
namespace {

using tensorflow::FunctionDef;

// Equal for equal functions, whatever the order of their maps, and even if they hold a NaN.
std::string CanonicalBytes(const FunctionDef& function) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  std::ignore = function.SerializeToCodedStream(&coded);  // It was parsed, so it fits.
  coded.Trim();
  return bytes;
}

// Protobuf's parser bounds the depth of this recursion.
void AppendFunctions(const google::protobuf::Map<std::string, tensorflow::AttrValue>& attrs,
                     std::vector<std::string_view>& names) {
  const auto append = [&](const tensorflow::NameAttrList& function) {
    names.push_back(function.name());
    AppendFunctions(function.attr(), names);
  };
  for (const auto& [name, value] : attrs) {
    if (value.has_func()) append(value.func());
    for (const tensorflow::NameAttrList& function : value.list().func()) append(function);
  }
}

}  // namespace

struct FunctionLibrary::Tables {
  // Each key points into its function.
  absl::flat_hash_map<std::string_view, std::shared_ptr<const FunctionDef>> functions;
  absl::flat_hash_map<std::string, std::string> gradients;
};

FunctionLibrary::FunctionLibrary() : tables_(std::make_shared<Tables>()) {}

absl::Status FunctionLibrary::Add(tensorflow::FunctionDefLibrary more) {
  if (more.function().empty() && more.gradient().empty()) return absl::OkStatus();
  auto tables = std::make_shared<Tables>(*tables_);
  for (FunctionDef& each : *more.mutable_function()) {
    const auto function = std::make_shared<const FunctionDef>(std::move(each));
    const std::string& name = function->signature().name();
    const auto [known, is_new] = tables->functions.try_emplace(name, function);
    if (!is_new && CanonicalBytes(*known->second) != CanonicalBytes(*function)) {
      return InvalidArgument("Cannot add function '", name,
                             "' because a different function with the same name already exists.");
    }
  }
  for (const tensorflow::GradientDef& gradient : more.gradient()) {
    const std::string& known =
        tables->gradients.try_emplace(gradient.function_name(), gradient.gradient_func())
            .first->second;
    if (known != gradient.gradient_func()) {
      return InvalidArgument("Function '", gradient.function_name(), "' has the gradient '", known,
                             "', so it cannot have '", gradient.gradient_func(), "'");
    }
  }
  tables_ = std::move(tables);
  return absl::OkStatus();
}

void FunctionLibrary::Remove(std::string_view name) {
  auto tables = std::make_shared<Tables>(*tables_);
  tables->gradients.erase(name);
  tables->functions.erase(name);
  tables_ = std::move(tables);
}

const FunctionDef* FunctionLibrary::Find(std::string_view name) const {
  const auto found = tables_->functions.find(name);
  return found != tables_->functions.end() ? found->second.get() : nullptr;
}

std::string_view FunctionLibrary::FindGradient(std::string_view name) const {
  const auto found = tables_->gradients.find(name);
  return found != tables_->gradients.end() ? found->second : std::string_view();
}

tensorflow::FunctionDefLibrary FunctionLibrary::Reachable(
    absl::Span<const std::string_view> names) const {
  tensorflow::FunctionDefLibrary reachable;
  absl::flat_hash_set<const FunctionDef*> seen;
  for (std::vector<std::string_view> pending(names.begin(), names.end()); !pending.empty();) {
    const std::string_view name = pending.back();
    pending.pop_back();
    const FunctionDef* function = Find(name);
    if (function == nullptr || !seen.insert(function).second) continue;
    *reachable.add_function() = *function;
    for (const tensorflow::NodeDef& node : function->node_def()) AppendCallees(node, pending);
    if (const std::string_view gradient = FindGradient(name); !gradient.empty()) {
      tensorflow::GradientDef& link = *reachable.add_gradient();
      link.set_function_name(name);
      link.set_gradient_func(gradient);
      pending.push_back(gradient);
    }
  }
  return reachable;
}

void AppendCallees(const tensorflow::NodeDef& node, std::vector<std::string_view>& names) {
  names.push_back(node.op());
  AppendFunctions(node.attr(), names);
}

}  // namespace tensord
