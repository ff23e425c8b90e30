#include "tensord/lib/kernels/data/file_cache.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// The keys have room for no more.
constexpr int64_t kMaxElements = 10'000'000;

}  // namespace

absl::StatusOr<bool> FileCacheIterator::Next(IteratorContext& context, Element& element) {
  if (!is_started_) RETURN_IF_ERROR(Start(context));
  if (reads_cache_) return Read(element);
  ASSIGN_OR_RETURN(const bool found, input_.Next(context, element));
  if (!writer_) return found;
  absl::Status status = found ? Write(element) : absl::OkStatus();
  // A reader that knows how many elements there are may never ask for one more.
  const bool is_whole = !found || index_ == source_->cardinality();
  if (status.ok() && is_whole) status = writer_->Finish();
  if (!status.ok() || is_whole) StopWriting();
  RETURN_IF_ERROR(status);
  return found;
}

void FileCacheIterator::Checkpoint(IteratorContext& context, IteratorState& state) {
  state.Fields(is_started_, reads_cache_, index_);
  state.Expect(index_ >= 0 && index_ <= kMaxElements);
  input_.Checkpoint(context, state, source_);
}

std::string FileCacheIterator::LockPath() const { return absl::StrCat(prefix_, "_0.lockfile"); }

std::string FileCacheIterator::Key(size_t component) const {
  const auto width = static_cast<int>(absl::StrCat(source_->types().size() - 1).size());
  return absl::StrFormat("%7d_%*d", index_, width, component);
}

absl::Status FileCacheIterator::Start(IteratorContext& context) {
  reads_cache_ = Files().Stat(BundleIndexPath(prefix_)).ok();
  if (!reads_cache_) {
    if (Files().Stat(LockPath()).ok()) {
      return AlreadyExists("There appears to be a concurrent caching iterator running - cache ",
                           "lockfile already exists ('", LockPath(), "'). Delete it if none is.");
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> lock, Files().OpenForWriting(LockPath()));
    absl::StatusOr<BundleWriter> writer = BundleWriter::Create(prefix_, Cancellation());
    if (!writer.ok()) Files().Delete(LockPath()).IgnoreError();
    ASSIGN_OR_RETURN(writer_, std::move(writer));
    lock->Close().IgnoreError();  // It is empty.
    input_.Open(context, source_);
  }
  is_started_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> FileCacheIterator::Read(Element& element) {
  if (!reader_) {
    ASSIGN_OR_RETURN(reader_, BundleReader::Open(prefix_, Cancellation()));
  }
  absl::Status status;
  for (size_t i = 0; i < source_->types().size() && status.ok(); ++i) {
    const absl::StatusOr<BundleReader::Stored> stored = reader_->Find(Key(i));
    if (i == 0 && absl::IsNotFound(stored.status())) return false;
    absl::StatusOr<Tensor> component =
        stored.ok() ? reader_->Read(*stored, TensorSlice(stored->shape)) : stored.status();
    status = component.status();
    if (status.ok()) element.push_back(*std::move(component));
  }
  ++index_;
  RETURN_IF_ERROR(status);
  return true;
}

absl::Status FileCacheIterator::Write(const Element& element) {
  if (index_ >= kMaxElements) {
    return InvalidArgument("A cache file holds at most ", kMaxElements, " elements");
  }
  for (size_t i = 0; i < element.size(); ++i) {
    RETURN_IF_ERROR(writer_->Add(Key(i), TensorSlice(element[i].shape()), element[i]));
  }
  ++index_;
  return absl::OkStatus();
}

void FileCacheIterator::StopWriting() {
  if (!writer_) return;
  writer_.reset();
  Files().Delete(LockPath()).IgnoreError();  // The next writer reports one that is left.
}

}  // namespace tensord
