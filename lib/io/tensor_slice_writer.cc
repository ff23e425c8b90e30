#include "tensord/lib/io/tensor_slice_writer.h"

#include <limits>
#include <map>
#include <memory>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/io/saved_slice.h"
#include "tensord/lib/io/sorted_table.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

absl::Status CheckFit(const SliceToSave& added, const std::vector<const SliceToSave*>& earlier) {
  if (added.slice.shape() != added.values.shape()) {
    return InvalidArgument("The slice of ", added.name, " has the shape ", added.slice.shape(),
                           ", but its values ", added.values.shape());
  }
  for (const SliceToSave* other : earlier) {
    if (other->values.dtype() != added.values.dtype() ||
        other->slice.whole() != added.slice.whole()) {
      return Internal("The slices of ", added.name, " disagree on its type or shape");
    }
    // No one could read such a file.
    if (other->slice.CountCommonElements(added.slice) > 0) {
      return InvalidArgument("Some elements of ", added.name, " are to be saved twice");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> EncodeContents(const std::vector<SliceToSave>& slices) {
  std::map<std::string_view, std::vector<const SliceToSave*>> by_name;
  for (const SliceToSave& slice : slices) {
    RETURN_IF_ERROR(CheckFit(slice, by_name[slice.name]));
    by_name[slice.name].push_back(&slice);
  }
  tensorflow::SavedTensorSlices entry;
  entry.mutable_meta()->mutable_versions()->set_producer(kSavedSliceVersion);
  for (const auto& [name, parts] : by_name) {
    tensorflow::SavedSliceMeta& meta = *entry.mutable_meta()->add_tensor();
    meta.set_name(name);
    meta.set_type(ToProto(parts[0]->values.dtype()));
    EncodeShape(parts[0]->slice.whole(), *meta.mutable_shape());
    for (const SliceToSave* part : parts) part->slice.ToProto(*meta.add_slice());
  }
  return entry.SerializeAsString();
}

absl::StatusOr<std::string> EncodeSlice(const SliceToSave& slice) {
  constexpr double kCopies = 3;  // The message, its bytes, and the file's block.
  const auto too_large = [&] {
    return InvalidArgument("A slice of ", slice.name,
                           " is too large for the V1 format, whose limit is 2 GiB");
  };
  const size_t bytes = ContentBytes(slice.values);
  if (bytes > std::numeric_limits<int>::max()) return too_large();
  if (!HasRoomFor(kCopies * bytes)) return OutOfMemory("writing a slice of a V1 checkpoint");
  tensorflow::SavedTensorSlices entry;
  tensorflow::SavedSlice& saved = *entry.mutable_data();
  saved.set_name(slice.name);
  slice.slice.ToProto(*saved.mutable_slice());
  RETURN_IF_ERROR(EncodeSliceValues(slice.values, *saved.mutable_data()));
  // An integer may take more room there than in memory.
  if (entry.ByteSizeLong() > std::numeric_limits<int>::max()) return too_large();
  return entry.SerializeAsString();
}

}  // namespace

absl::Status WriteTensorSlices(std::string_view path, std::vector<SliceToSave> slices,
                               const Cancellation& cancellation) {
  ASSIGN_OR_RETURN(const std::string contents, EncodeContents(slices));
  std::map<std::string, SliceToSave*> by_key;
  for (SliceToSave& slice : slices) by_key.emplace(slice.slice.Key(slice.name), &slice);
  const auto fill = [&](AddEntry add) -> absl::Status {
    RETURN_IF_ERROR(add("", contents));
    for (const auto& [key, slice] : by_key) {
      RETURN_IF_ERROR(cancellation.status());
      ASSIGN_OR_RETURN(const std::string bytes, EncodeSlice(*slice));
      slice->values.Reset();  // So that its variable's updates are in place again.
      RETURN_IF_ERROR(add(key, bytes));
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> file, StagedFile::Create(path));
  RETURN_IF_ERROR(
      WriteSortedTable(fill, [&](std::string_view bytes) { return file->Append(bytes); }));
  RETURN_IF_ERROR(file->Finish());
  RETURN_IF_ERROR(cancellation.status());
  return file->Commit();
}

}  // namespace tensord
