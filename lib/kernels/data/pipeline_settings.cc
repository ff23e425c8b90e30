#include "tensord/lib/kernels/data/pipeline_settings.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/protobuf/dataset_options.pb.h"

namespace tensord {
namespace {

using tensorflow::data::Options;

Options ReadOptions(const Dataset& root) {
  Options options;
  root.Walk([&](const Dataset& dataset) {
    if (dataset.op() != "OptionsDataset") return;
    const std::string& bytes = dataset.definition().kind->node.attr().at("serialized_options").s();
    std::ignore = options.MergeFromString(bytes);  // The dataset has checked them.
  });
  return options;
}

bool HasSideEffects(const Dataset& dataset) {
  if (!dataset.definition().library) return false;
  const auto is_changeable = [](const Tensor& input) {
    return input.dtype() == DataType::kResource && input.num_elements() > 0 &&
           !absl::StrContains(input.scalar<ResourceHandle>().address().type_name, "Lookup");
  };
  const std::vector<Tensor>& inputs = dataset.definition().inputs;
  // What is read ahead from a named job is taken from its other readers.
  constexpr int kJobName = 4;
  if (dataset.op() == "DataServiceDatasetV4")
    return !inputs[kJobName].scalar<std::string>().empty();
  return dataset.op() == "GeneratorDataset" ||
         std::any_of(inputs.begin(), inputs.end(), is_changeable);
}

// Whether the last dataset that is more than an annotation is a prefetch.
bool EndsInPrefetch(const Dataset& root) {
  const Dataset* last = &root;
  while (last->op() == "OptionsDataset") last = last->source().get();
  return last->op() == "PrefetchDataset";
}

}  // namespace

std::string MergedOptions(const Dataset& root) { return ReadOptions(root).SerializeAsString(); }

Pipeline::Settings SettingsFor(const Dataset& root, int num_threads) {
  const Options options = ReadOptions(root);
  Pipeline::Settings settings;
  settings.deterministic = !options.has_deterministic() || options.deterministic();

  // Two, so that a function which waits for another task leaves no core idle.
  settings.parallelism = std::max(num_threads, 2);
  const auto limit = [&](int64_t threads) {
    if (threads > 0 && threads < settings.parallelism)
      settings.parallelism = static_cast<int>(threads);
  };
  limit(options.autotune_options().cpu_budget());
  limit(options.threading_options().private_threadpool_size());
  root.Walk([&](const Dataset& dataset) {
    settings.has_side_effects = settings.has_side_effects || HasSideEffects(dataset);
    if (dataset.op() == "PrivateThreadPoolDataset") {
      limit(dataset.definition().inputs[1].scalar<int64_t>());
    }
  });

  const tensorflow::data::OptimizationOptions& chosen = options.optimization_options();
  const bool by_default =
      !chosen.has_apply_default_optimizations() || chosen.apply_default_optimizations();
  const auto is_on = [&](bool is_set, bool value) { return is_set ? value : by_default; };
  const bool may_add_threads =
      !settings.has_side_effects &&
      (!options.autotune_options().has_enabled() || options.autotune_options().enabled());
  settings.parallelizes_maps =
      may_add_threads && is_on(chosen.has_map_parallelization(), chosen.map_parallelization());
  settings.adds_prefetch = may_add_threads && !EndsInPrefetch(root) &&
                           is_on(chosen.has_inject_prefetch(), chosen.inject_prefetch());
  settings.fuses_map_and_batch =
      is_on(chosen.has_map_and_batch_fusion(), chosen.map_and_batch_fusion());
  settings.fuses_shuffle_and_repeat =
      is_on(chosen.has_shuffle_and_repeat_fusion(), chosen.shuffle_and_repeat_fusion());
  return settings;
}

}  // namespace tensord
