#include "tensord/lib/kernels/storage/restore_ops.h"

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/variable_access.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"
#include "tensord/lib/kernels/storage/live_table.h"

namespace tensord {
namespace {

// RestoreV2, but told that output `outputs[i]` will be assigned to `variables[i]` and not used
// otherwise. lib/graph/checkpoint_streaming.h puts it into graphs.
constexpr std::string_view kRestoreOver =
    "_RestoreOver(prefix: string; tensor_names: string; shape_and_slices: string; "
    "variables: Tvariables) -> (tensors: dtypes) "
    "{dtypes: list(type) >= 1; Tvariables: list(type) >= 1; outputs: list(int)} stateful";

// One output on its way from the checkpoint.
struct Restoration {
  BundleReader::Stored stored;
  TensorSlice slice;
  VariableRef destination;           // If known.
  std::unique_ptr<LiveTable> table;  // If the destination is to be overwritten.
};

// A large variable that has a value is overwritten, where a fresh tensor would double its memory.
// That starts once every checksum has been verified, so a damaged checkpoint changes no variable.
struct Restore {
  static constexpr bool kKeepsRefs = true;

  explicit Restore(const Attrs& attrs) : dtypes(attrs.TypeList("dtypes")) {
    if (attrs.op() == "RestoreV2") return;
    assigned_outputs = attrs.Ints("outputs");
    bool is_valid = assigned_outputs.size() == attrs.TypeList("Tvariables").size();
    for (const int64_t output : assigned_outputs) {
      is_valid &= InRange(output, static_cast<int64_t>(dtypes.size()));
    }
    if (!is_valid) attrs.Reject(InvalidArgument("Want the number of an output for each variable"));
  }

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const CheckpointRequest request,
                     CheckpointRequest::Parse(context, context.num_outputs()));
    ASSIGN_OR_RETURN(BundleReader reader,
                     BundleReader::Open(request.prefix, context.step().cancellation));
    ASSIGN_OR_RETURN(std::vector<Restoration> outputs, Find(request, reader));
    FindTables(context, outputs);
    for (int i = 0; i < context.num_outputs(); ++i) {
      ASSIGN_OR_RETURN(Tensor value, ReadOrVerify(outputs[i], reader));
      context.set_output(i, std::move(value));
    }
    for (Restoration& output : outputs) {
      if (output.table == nullptr) continue;
      RETURN_IF_ERROR(
          reader.Stream(output.stored, output.slice, [&](int64_t offset, std::string_view bytes) {
            return output.table->CopyIn(offset, bytes);
          }));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Restoration>> Find(const CheckpointRequest& request,
                                                BundleReader& reader) const {
    std::vector<Restoration> outputs;
    for (const CheckpointRequest::Item& item : request.items) {
      ASSIGN_OR_RETURN(BundleReader::Stored stored, reader.Find(item.name));
      if (const DataType wanted = dtypes[outputs.size()]; stored.dtype != wanted) {
        return InvalidArgument("tensor_name = ", item.name, "; expected dtype ", wanted,
                               " does not equal original dtype ", stored.dtype);
      }
      TensorSlice slice = item.SliceOf(stored.shape);
      outputs.push_back({std::move(stored), std::move(slice), nullptr, nullptr});
    }
    return outputs;
  }

  // Whatever is wrong with a variable is left for its assignment to report.
  void FindTables(const Context& context, std::vector<Restoration>& outputs) const {
    int input = CheckpointRequest::kNumInputs;
    for (const int64_t index : assigned_outputs) {
      const Tensor& variable = context.input(input++);
      if (variable.dtype() != DataType::kRef && variable.dtype() != DataType::kResource) continue;
      Restoration& output = outputs[index];
      output.destination = FindVariable(context, variable, dtypes[index]).value_or(nullptr);
      output.table = output.destination ? LiveTable::OfLarge(output.destination) : nullptr;
      if (output.table && output.table->shape() != output.slice.shape()) output.table.reset();
    }
  }

  // For a table the output is a reference, so that it is then assigned to itself.
  static absl::StatusOr<Tensor> ReadOrVerify(const Restoration& output, BundleReader& reader) {
    if (output.table == nullptr) return reader.Read(output.stored, output.slice);
    const auto discard = [](int64_t, std::string_view) { return absl::OkStatus(); };
    RETURN_IF_ERROR(reader.Stream(output.stored, output.slice, discard));
    return Tensor::Scalar(output.destination);
  }

  std::vector<DataType> dtypes;
  std::vector<int64_t> assigned_outputs;
};

}  // namespace

void RegisterRestoreOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(kRestoreOver));
  ops.Add<Blocking<Restore>>("RestoreV2").Add<Blocking<Restore>>("_RestoreOver");
}

}  // namespace tensord
