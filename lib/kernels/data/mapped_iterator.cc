#include "tensord/lib/kernels/data/mapped_iterator.h"

#include <utility>

namespace tensord {

MappedIterator::MappedIterator(const DatasetFunction& function, absl::StatusOr<Element> args)
    : function_(function), error_(args.status()), args_(std::move(args).value_or(Element())) {}

absl::Status MappedIterator::Start(IteratorContext& context) {
  is_started_ = true;
  RETURN_IF_ERROR(error_);
  ASSIGN_OR_RETURN(dataset_, function_.CallForDataset(context, args_));
  cursor_.Open(context, dataset_);
  return absl::OkStatus();
}

absl::StatusOr<bool> MappedIterator::Next(IteratorContext& context, Element& element) {
  if (!is_started_) RETURN_IF_ERROR(Start(context));
  return cursor_.Next(context, element);
}

void MappedIterator::Checkpoint(IteratorContext& context, IteratorState& state) {
  bool is_open = cursor_.is_open();
  state.Fields(error_, args_, is_started_, is_open);
  if (!is_open || !state.ok()) return;
  if (state.restoring()) state.Fail(Start(context));
  if (state.ok()) cursor_.CheckpointRoot(context, state, dataset_);
}

}  // namespace tensord
