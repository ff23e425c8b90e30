#include "tensord/lib/kernels/storage/restore_ops.h"

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/variable_access.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"
#include "tensord/lib/kernels/storage/stored_vector.h"
#include "tensord/lib/kernels/storage/v1_checkpoint_ops.h"
#include "tensord/platform/file_cancellation.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// RestoreV2, but told that output `outputs[i]` will be assigned to `variables[i]` and not used
// otherwise. lib/graph/optimizer/checkpoint_streaming.h puts it into graphs.
constexpr std::string_view kRestoreOver =
    "_RestoreOver(prefix: string; tensor_names: string; shape_and_slices: string; "
    "variables: Tvariables) -> (tensors: dtypes) "
    "{dtypes: list(type) >= 1; Tvariables: list(type) >= 1; outputs: list(int)} stateful";

// One output on its way from the checkpoint.
struct Restoration {
  BundleReader::Stored stored;
  TensorSlice slice;
  VariableRef table;  // The variable that it overwrites, if it does.
};

bool IsOverwritten(const Variable& variable, const Shape& shape) {
  constexpr int64_t kLargeBytes = 16 << 20;
  // A bool from a file has to be normalized before any kernel sees it.
  if (!IsPlain(variable.dtype()) || variable.dtype() == DataType::kBool) return false;
  const absl::StatusOr<Shape> own = variable.shape();
  return own.ok() && *own == shape &&
         shape.num_elements() * DataTypeSize(variable.dtype()) > kLargeBytes;
}

// Steps that use the table wait meanwhile, so none sees or changes a half-restored row. Gives the
// restore's output.
absl::StatusOr<Tensor> Overwrite(const Restoration& output, BundleReader& reader,
                                 VariableWriter& writer) {
  Variable& table = *output.table;
  RETURN_IF_ERROR(writer.Lock({&table}));
  // It may have been assigned another shape since.
  if (!IsOverwritten(table, output.slice.shape())) return reader.Read(output.stored, output.slice);
  ASSIGN_OR_RETURN(const VariableWriter::Buffers buffers, writer.Overwrite(table));
  bool is_mixed = false;
  const absl::Cleanup drop_if_mixed = [&] {
    if (is_mixed) writer.Assign(table, Tensor());
  };
  const absl::Status read =
      reader.Stream(output.stored, output.slice, [&](int64_t offset, std::string_view bytes) {
        is_mixed = buffers.after == buffers.before;
        std::memcpy(buffers.after + offset, bytes.data(), bytes.size());
        return absl::OkStatus();
      });
  if (!read.ok()) {
    return is_mixed ? WithPrefix(absl::StrCat(table.name(), " is now uninitialized. "), read)
                    : read;
  }
  is_mixed = false;
  writer.Commit();
  return Tensor::Scalar(output.table);  // So that it is then assigned to itself.
}

// To overwrite a table reads it twice, which from a store costs more than the memory that it saves.
// As much again stays free, for the steps and the task's other restores.
void ReadOnceIfThereIsRoom(std::vector<Restoration>& outputs) {
  const auto bytes_of = [](const Restoration& output) {
    return static_cast<double>(output.slice.shape().num_elements()) *
           DataTypeSize(output.stored.dtype);
  };
  double fresh = 0;
  for (const Restoration& output : outputs) fresh += output.table ? 0 : bytes_of(output);
  for (Restoration& output : outputs) {
    if (output.table == nullptr || !HasRoomFor(2 * (fresh + bytes_of(output)))) continue;
    fresh += bytes_of(output);
    output.table = nullptr;
  }
}

// A large variable that has a value is overwritten, where a fresh tensor would double its memory.
// That starts once every checksum has been verified, so a damaged checkpoint changes no variable.
struct Restore {
  static constexpr bool kKeepsRefs = true;

  explicit Restore(const Attrs& attrs)
      : dtypes(attrs.TypeList("dtypes")), is_streamed(dtypes.size()) {
    if (attrs.Has("_streamed")) NoteStreamedOutputs(attrs);
    if (attrs.op() == "RestoreV2") return;
    assigned_outputs = attrs.Ints("outputs");
    bool is_valid = assigned_outputs.size() == attrs.TypeList("Tvariables").size();
    for (const int64_t output : assigned_outputs) {
      is_valid &= InRange(output, static_cast<int64_t>(dtypes.size()));
    }
    if (!is_valid) attrs.Reject(InvalidArgument("Want the number of an output for each variable"));
  }

  // lib/graph/optimizer/growing_tables.h makes variants of the parts of a table.
  void NoteStreamedOutputs(const Attrs& attrs) {
    for (const int64_t output : attrs.Ints("_streamed")) {
      if (!InRange(output, static_cast<int64_t>(dtypes.size())) ||
          dtypes[output] != DataType::kVariant) {
        return attrs.Reject(InvalidArgument("Only a variant output can be streamed"));
      }
      dtypes[output] = DataType::kInt32;
      is_streamed[output] = true;
    }
  }

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const CheckpointRequest request,
                     CheckpointRequest::Parse(context, context.num_outputs()));
    const Cancellation& cancellation = context.step().cancellation;
    const Cancellation reading;
    Cancellation::Subscription until_verified = cancellation.Propagate(reading);
    const FileCancellation scope(reading);
    absl::StatusOr<BundleReader> opened = BundleReader::Open(request.prefix, reading);
    if (IsV1Checkpoint(opened.status())) {
      if (absl::c_linear_search(is_streamed, true)) {
        return Unimplemented("A growing table cannot be restored from a V1 checkpoint");
      }
      return RestoreFromV1(context, request, dtypes);
    }
    RETURN_IF_ERROR(opened.status());
    const auto checkpoint = std::make_shared<OpenCheckpoint>(*std::move(opened));
    BundleReader& reader = checkpoint->reader;
    ASSIGN_OR_RETURN(std::vector<Restoration> outputs, Find(request, reader));
    FindTables(context, outputs);
    if (!Files().TraitsOf(request.prefix).has_rename) ReadOnceIfThereIsRoom(outputs);
    for (int i = 0; i < context.num_outputs(); ++i) {
      const Restoration& output = outputs[i];
      if (output.table != nullptr) {
        const auto discard = [](int64_t, std::string_view) { return absl::OkStatus(); };
        RETURN_IF_ERROR(reader.Stream(output.stored, output.slice, discard));
      } else {
        ASSIGN_OR_RETURN(Tensor value, is_streamed[i] ? StreamFrom(checkpoint, output.stored)
                                                      : reader.Read(output.stored, output.slice));
        context.set_output(i, std::move(value));
      }
    }
    until_verified = {};  // A table that has been begun is finished, even after a timeout.
    for (int i = 0; i < context.num_outputs(); ++i) {
      if (outputs[i].table == nullptr) continue;
      RETURN_IF_ERROR(cancellation.status());
      RETURN_IF_ERROR(
          VariableWaiter::Block(cancellation, [&](VariableWaiter* waiter) -> absl::Status {
            VariableWriter writer(context.pool(), waiter);
            ASSIGN_OR_RETURN(Tensor value, Overwrite(outputs[i], reader, writer));
            context.set_output(i, std::move(value));
            return absl::OkStatus();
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
      outputs.push_back({std::move(stored), std::move(slice), nullptr});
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
      VariableRef found = FindVariable(context, variable, dtypes[index]).value_or(nullptr);
      if (found && IsOverwritten(*found, output.slice.shape())) output.table = std::move(found);
    }
  }

  std::vector<DataType> dtypes;
  std::vector<bool> is_streamed;
  std::vector<int64_t> assigned_outputs;
};

}  // namespace

void RegisterRestoreOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(kRestoreOver));
  ops.Add<Blocking<Restore>>("RestoreV2").Add<Blocking<Restore>>("_RestoreOver");
}

}  // namespace tensord
