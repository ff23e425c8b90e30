#include "tensord/lib/kernels/storage/v1_checkpoint_ops.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/running_save.h"
#include "tensord/lib/io/tensor_slice_reader.h"
#include "tensord/lib/io/tensor_slice_writer.h"

namespace tensord {
namespace {

constexpr char kReaders[] = "_v1_checkpoint_readers";

// An old graph has a Restore for each variable. They share a reader, or else each would read the
// list of all tensors.
struct StepReader : Resource {
  static constexpr std::string_view kTypeName = "StepReader";

  Mutex mu;
  std::optional<TensorSliceReader> reader ABSL_GUARDED_BY(mu);
};

absl::StatusOr<std::shared_ptr<StepReader>> ReaderFor(const StepContext& step,
                                                      const std::string& pattern) {
  const auto create = [] { return std::make_shared<StepReader>(); };
  if (step.resources == nullptr) return create();
  const ResourceHandle handle({"", kReaders, pattern, std::string(StepReader::kTypeName), {}});
  return step.resources->LookupOrCreate<StepReader>(handle, create);
}

// The first inputs are the file, the names, and if `has_specs` the slices, each of any shape.
absl::StatusOr<CheckpointRequest> ParseRequest(const Context& context, int num_items,
                                               bool has_specs) {
  const Tensor& file = context.input(0);
  const Tensor& names = context.input(1);
  const Tensor& specs = context.input(has_specs ? 2 : 1);
  if (file.num_elements() != 1) {
    return InvalidArgument("Want the name of one file, got the shape ", file.shape());
  }
  if (names.num_elements() != num_items || specs.num_elements() != num_items) {
    return InvalidArgument("For ", num_items, " tensors, want as many names and slices, got ",
                           names.num_elements(), " and ", specs.num_elements());
  }
  CheckpointRequest request{file.scalar<std::string>(), {}};
  for (int i = 0; i < num_items; ++i) {
    CheckpointRequest::Item& item = request.items.emplace_back();
    item.name = names.data<std::string>()[i];
    if (const std::string& spec = specs.data<std::string>()[i]; has_specs && !spec.empty()) {
      ASSIGN_OR_RETURN(item.slice, TensorSlice::Parse(spec));
    }
  }
  return request;
}

struct Save {
  explicit Save(const Attrs& attrs) : has_specs(attrs.op() == "SaveSlices") {}

  absl::Status operator()(Context& context) const {
    const int first = has_specs ? 3 : 2;
    ASSIGN_OR_RETURN(const CheckpointRequest request,
                     ParseRequest(context, context.num_inputs() - first, has_specs));
    const RunningSave running;
    std::vector<SliceToSave> slices;
    for (const CheckpointRequest::Item& item : request.items) {
      Tensor values = context.TakeInput(first + static_cast<int>(slices.size()));
      TensorSlice slice = item.SliceOf(values.shape());
      slices.push_back({item.name, std::move(slice), std::move(values)});
    }
    const StepContext& step = context.step();
    RETURN_IF_ERROR(WriteTensorSlices(request.prefix, std::move(slices), step.cancellation));
    if (step.resources != nullptr) step.resources->Clear(kReaders);  // One may have the old file.
    return absl::OkStatus();
  }

  bool has_specs;
};

struct Restore {
  explicit Restore(const Attrs& attrs)
      : dtype(attrs.Type("dt")), has_specs(attrs.op() == "RestoreSlice") {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const CheckpointRequest request, ParseRequest(context, 1, has_specs));
    return RestoreFromV1(context, request, {dtype});
  }

  DataType dtype;
  bool has_specs;
};

}  // namespace

absl::Status RestoreFromV1(Context& context, const CheckpointRequest& request,
                           absl::Span<const DataType> dtypes) {
  ASSIGN_OR_RETURN(const auto shared, ReaderFor(context.step(), request.prefix));
  MutexLock lock(shared->mu);
  if (!shared->reader) {
    ASSIGN_OR_RETURN(shared->reader, TensorSliceReader::Open(request.prefix));
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    const CheckpointRequest::Item& item = request.items[i];
    ASSIGN_OR_RETURN(const TensorSliceReader::Stored* stored, shared->reader->Find(item.name));
    if (stored->dtype != dtypes[i]) {
      return InvalidArgument("tensor_name = ", item.name, "; expected dtype ", dtypes[i],
                             " does not equal original dtype ", stored->dtype);
    }
    ASSIGN_OR_RETURN(Tensor value, shared->reader->Read(*stored, item.SliceOf(stored->shape),
                                                        context.step().cancellation));
    context.set_output(i, std::move(value));
  }
  return absl::OkStatus();
}

void RegisterV1CheckpointOps(OpRegistry& ops) {
  ops.Add<Blocking<Save>>("Save").Add<Blocking<Save>>("SaveSlices");
  ops.Add<Blocking<Restore>>("Restore").Add<Blocking<Restore>>("RestoreSlice");
}

}  // namespace tensord
