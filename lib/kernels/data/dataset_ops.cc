#include "tensord/lib/kernels/data/dataset_ops.h"

#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/compression.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/dataset_function.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/lib/kernels/data/dataset_rewrite.h"
#include "tensord/lib/kernels/data/element_spec.h"
#include "tensord/lib/kernels/data/pipeline_hash.h"
#include "tensord/lib/kernels/data/pipeline_run.h"
#include "tensord/lib/kernels/data/pipeline_settings.h"

namespace tensord {
namespace {

absl::StatusOr<DatasetPtr> FirstInput(const Context& context) {
  return UnwrapDataset(context.step(), context.device(), context.input(0));
}

struct ReduceDataset {
  explicit ReduceDataset(const Attrs& attrs)
      : callee(attrs.Function("f")), state_types(attrs.TypeList("Tstate")), spec(attrs) {}

  absl::Status operator()(Context& context) const {
    const absl::Span<const Tensor> initial = context.inputs().subspan(1, state_types.size());
    const DatasetFunction function(callee, context.step().functions->library(),
                                   context.inputs().subspan(1 + state_types.size()));
    Element state(initial.begin(), initial.end());
    RETURN_IF_ERROR(ForEachElement(context, [&](IteratorContext& iterating, Element& element) {
      for (Tensor& component : element) state.push_back(std::move(component));
      ASSIGN_OR_RETURN(state, function.Call(iterating, std::move(state)));
      return CheckTypes(state, state_types, "the function of reduce");
    }));
    return spec.Output(context, std::move(state));
  }

  Callee callee;
  std::vector<DataType> state_types;
  ElementSpec spec;
};

struct DatasetToSingleElement {
  explicit DatasetToSingleElement(const Attrs& attrs) : spec(attrs) {}

  absl::Status operator()(Context& context) const {
    Element only;
    RETURN_IF_ERROR(ForEachElement(context, [&](IteratorContext& /*iterating*/, Element& element) {
      if (!only.empty()) return InvalidArgument("Dataset had more than one element.");
      only = std::move(element);
      return absl::OkStatus();
    }));
    if (only.empty()) return InvalidArgument("Dataset was empty.");
    return spec.Output(context, std::move(only));
  }

  ElementSpec spec;
};

struct DatasetToTFRecord {
  absl::Status operator()(Context& context, const Tensor& /*dataset*/, const Tensor& filename,
                          const Tensor& compression_type) const {
    RETURN_IF_ERROR(CheckScalar(filename, "filename"));
    RETURN_IF_ERROR(CheckScalar(compression_type, "compression_type"));
    ASSIGN_OR_RETURN(const Compression compression,
                     ParseCompression(compression_type.scalar<std::string>()));
    ASSIGN_OR_RETURN(RecordWriter writer,
                     RecordWriter::Open(filename.scalar<std::string>(), compression));
    RETURN_IF_ERROR(ForEachElement(context, [&](IteratorContext& /*iterating*/, Element& element) {
      if (element.size() != 1 || element[0].dtype() != DataType::kString ||
          element[0].rank() != 0) {
        return InvalidArgument("Only a dataset of scalar strings can be written as TFRecords");
      }
      return writer.Write(element[0].scalar<std::string>());
    }));
    return writer.Close();
  }
};

struct DatasetCardinality {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const DatasetPtr dataset, FirstInput(context));
    return Tensor::Scalar(dataset->cardinality());
  }
};

struct GetElementAtIndex {
  explicit GetElementAtIndex(const Attrs& attrs) : spec(attrs) {}

  absl::Status operator()(Context& context, const Tensor& input, const Tensor& position) const {
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(position, "index"));
    ASSIGN_OR_RETURN(const DatasetPtr dataset, DatasetToRead(context, input));
    Pipeline pipeline(context, SettingsFor(*dataset, context.pool().num_threads()));
    IteratorContext reading{pipeline, context.step().cancellation};
    Element element;
    RETURN_IF_ERROR(dataset->At(reading, index, element));
    return spec.Output(context, std::move(element));
  }

  ElementSpec spec;
};

struct DatasetFingerprint {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const DatasetPtr dataset, FirstInput(context));
    ASSIGN_OR_RETURN(const PipelineHash hash,
                     HashPipeline(context.device(), context.step().functions->ops(), *dataset));
    return Tensor::Scalar(hash.fingerprint);
  }
};

struct GetOptions {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const DatasetPtr dataset, FirstInput(context));
    return Tensor::Scalar(MergedOptions(*dataset));
  }
};

struct ToGraph {
  explicit ToGraph(const Attrs& attrs) : strip_devices(attrs.Bool("strip_device_assignment")) {
    if (attrs.Has("external_state_policy")) {
      policy = static_cast<ExternalStatePolicy>(attrs.Int("external_state_policy"));
    } else if (!attrs.Bool("allow_stateful")) {
      policy = ExternalStatePolicy::kFail;
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const DatasetPtr dataset, FirstInput(context));
    RETURN_IF_ERROR(CheckExternalState(*dataset, context.step().functions->ops(), policy));
    ASSIGN_OR_RETURN(std::string graph, DatasetToGraph(context.device(), *dataset, strip_devices));
    return Tensor::Scalar(std::move(graph));
  }

  bool strip_devices;
  ExternalStatePolicy policy = ExternalStatePolicy::kWarn;
};

struct FromGraph {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& graph) const {
    RETURN_IF_ERROR(CheckScalar(graph, "graph_def"));
    ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetFromGraph(context.step(), context.device(),
                                                          graph.scalar<std::string>()));
    return WrapDataset(std::move(dataset));
  }
};

// TensorFlow wraps a dataset to take it through a GPU. Here any dataset may go anywhere.
struct PassOn {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(DatasetPtr dataset, FirstInput(context));
    return WrapDataset(std::move(dataset));
  }
};

}  // namespace

void RegisterDatasetOps(OpRegistry& ops) {
  ops.Add<Blocking<ReduceDataset>>("ReduceDataset");
  ops.Add<Blocking<DatasetToSingleElement>>("DatasetToSingleElement");
  ops.Add<Blocking<DatasetToTFRecord>>("DatasetToTFRecord");
  ops.Add<DatasetCardinality>("DatasetCardinality").Add<GetOptions>("GetOptions");
  ops.Add<Blocking<ToGraph>>("DatasetToGraph").Add<Blocking<ToGraph>>("DatasetToGraphV2");
  ops.Add<Blocking<FromGraph>>("DatasetFromGraph");
  ops.Add<Blocking<GetElementAtIndex>>("GetElementAtIndex");
  ops.Add<Blocking<DatasetFingerprint>>("DatasetFingerprint");
  ops.Add<PassOn>("WrapDatasetVariant").Add<PassOn>("UnwrapDatasetVariant");
}

}  // namespace tensord
