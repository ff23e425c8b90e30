#include "tensord/lib/kernels/storage/saved_values.h"

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tensord {
namespace {

absl::Status Add(const CheckpointRequest::Item& item, const Tensor& value, BundleWriter& writer) {
  return writer.Add(item.name, item.SliceOf(value.shape()), value);
}

absl::Status Add(const CheckpointRequest::Item& item, const ValueSnapshot& snapshot,
                 BundleWriter& writer) {
  const TensorSlice slice = item.SliceOf(snapshot.shape());
  if (snapshot.is_contiguous() || slice.shape() != snapshot.shape()) {
    ASSIGN_OR_RETURN(const Tensor value, snapshot.ToTensor());
    return Add(item, value, writer);
  }
  return writer.AddInPieces(
      item.name, slice, snapshot.dtype(),
      [&](int64_t offset, absl::Span<char> piece) { snapshot.CopyOut(offset, piece); });
}

absl::Status Add(const CheckpointRequest::Item& item,
                 const std::unique_ptr<TensorToSave::Stream>& stream, BundleWriter& writer) {
  if (item.slice) return InvalidArgument("A part of a table cannot be saved as a slice");
  return writer.AddInPieces(
      item.name, TensorSlice(Shape{stream->size()}), DataType::kInt32,
      [&](int64_t /*offset*/, absl::Span<char> piece) { stream->Read(piece); });
}

}  // namespace

absl::Status SavedValues::Take(Context& context) {
  std::vector<Variable*> variables;
  for (const Tensor& input : context.inputs().subspan(CheckpointRequest::kNumInputs)) {
    if (input.dtype() == DataType::kRef) variables.push_back(input.scalar<VariableRef>().get());
  }
  std::vector<ValueSnapshot> snapshots;
  RETURN_IF_ERROR(VariableWaiter::Block(
      context.step().cancellation, [&](VariableWaiter* waiter) -> absl::Status {
        ASSIGN_OR_RETURN(snapshots, ValueSnapshot::Take(variables, waiter));
        return absl::OkStatus();
      }));
  auto snapshot = snapshots.begin();
  for (int i = CheckpointRequest::kNumInputs; i < context.num_inputs(); ++i) {
    Tensor input = context.TakeInput(i);
    if (input.dtype() == DataType::kRef) {
      values_.emplace_back(std::move(*snapshot++));
    } else if (const auto* streamed = VariantIn<TensorToSave>(input)) {
      RETURN_IF_ERROR(VariableWaiter::Block(context.step().cancellation,
                                            [&](VariableWaiter* waiter) -> absl::Status {
                                              ASSIGN_OR_RETURN(auto stream, streamed->Open(waiter));
                                              values_.emplace_back(std::move(stream));
                                              return absl::OkStatus();
                                            }));
    } else {
      values_.emplace_back(std::move(input));
    }
  }
  return absl::OkStatus();
}

absl::Status SavedValues::Write(absl::Span<const CheckpointRequest::Item> items,
                                BundleWriter& writer) {
  for (size_t i = 0; i < items.size(); ++i) {
    const auto add = [&](const auto& value) { return Add(items[i], value, writer); };
    RETURN_IF_ERROR(std::visit(add, std::exchange(values_[i], Tensor())));
  }
  return absl::OkStatus();
}

}  // namespace tensord
