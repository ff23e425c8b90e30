#include "tensord/lib/kernels/data/cursor.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"

namespace tensord {

Cursor& Cursor::operator=(Cursor&& other) noexcept {
  iterator_ = std::move(other.iterator_);
  dataset_ = std::move(other.dataset_);
  return *this;
}

void Cursor::Open(IteratorContext& context, DatasetPtr dataset) {
  Close();
  iterator_ = dataset->MakeIterator(context);
  dataset_ = std::move(dataset);
}

void Cursor::Close() {
  iterator_ = nullptr;
  dataset_ = nullptr;
}

absl::StatusOr<bool> Cursor::Next(IteratorContext& context, Element& element) {
  element.clear();
  if (context.cancellation.cancelled()) return context.cancellation.status();
  if (!is_open()) return false;
  if (context.depth > Dataset::kMaxDepth) {
    return ResourceExhausted("Iterators are nested more than ", Dataset::kMaxDepth, " deep");
  }
  ++context.depth;
  absl::StatusOr<bool> found = iterator_->Next(context, element);
  --context.depth;
  if (!found.ok()) {
    // The client would take this code for the end of the data.
    if (!absl::IsOutOfRange(found.status())) return found;
    return Internal(dataset_->op(), " met an OutOfRange error: ", found.status().message());
  }
  if (!*found) {
    Close();
    return false;
  }
  RETURN_IF_ERROR(CheckTypes(element, dataset_->types(), dataset_->op()));
  return true;
}

void Cursor::Checkpoint(IteratorContext& context, IteratorState& state, const DatasetPtr& dataset) {
  bool was_open = is_open();
  state.Fields(was_open);
  state.Expect(context.depth <= Dataset::kMaxDepth);
  if (!state.ok()) return;
  if (!was_open) return Close();
  state.Expect(is_open() || dataset != nullptr);
  if (!state.ok()) return;
  if (!is_open()) Open(context, dataset);
  state.Tag(dataset_->op());
  ++context.depth;
  if (state.ok()) iterator_->Checkpoint(context, state);
  --context.depth;
}

void Cursor::CheckpointRoot(IteratorContext& context, IteratorState& state,
                            const DatasetPtr& dataset) {
  Checkpoint(context, state, dataset);
  if (state.ok()) dataset->Walk([&](const Dataset& each) { each.Checkpoint(state); });
}

std::string TypesText(absl::Span<const DataType> types) {
  return absl::StrCat("(", absl::StrJoin(types, ", "), ")");
}

absl::Status CheckTypes(const Element& element, absl::Span<const DataType> types,
                        std::string_view origin) {
  if (std::equal(element.begin(), element.end(), types.begin(), types.end(),
                 [](const Tensor& tensor, DataType type) { return tensor.dtype() == type; })) {
    return absl::OkStatus();
  }
  std::vector<DataType> found;
  for (const Tensor& component : element) found.push_back(component.dtype());
  return InvalidArgument("Data type mismatch: expected ", TypesText(types), " but got ",
                         TypesText(found), " from ", origin);
}

}  // namespace tensord
