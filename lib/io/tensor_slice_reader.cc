#include "tensord/lib/io/tensor_slice_reader.h"

#include <cstdint>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/io/glob.h"
#include "tensord/lib/io/saved_slice.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

using Stored = TensorSliceReader::Stored;

absl::StatusOr<tensorflow::SavedTensorSlices> ReadEntry(SortedTable& file, std::string_view key) {
  const absl::StatusOr<std::string> bytes = file.Find(key);
  if (absl::IsNotFound(bytes.status())) return DataLoss(bytes.status().message());
  RETURN_IF_ERROR(bytes.status());
  tensorflow::SavedTensorSlices entry;
  if (!entry.ParseFromString(*bytes)) return DataLoss("An entry is malformed");
  return entry;
}

absl::StatusOr<Tensor> ReadPart(const Stored& tensor, const Stored::Part& part) {
  constexpr double kCopies = 3;  // The file's block, the entry's bytes, and its message.
  const Shape& shape = part.slice.shape();
  if (!HasRoomFor(kCopies * shape.num_elements() * DataTypeSize(tensor.dtype))) {
    return OutOfMemory("reading a slice of a V1 checkpoint");
  }
  ASSIGN_OR_RETURN(tensorflow::SavedTensorSlices entry,
                   ReadEntry(*part.file, part.slice.Key(tensor.name)));
  return DecodeSliceValues(std::move(*entry.mutable_data()->mutable_data()), tensor.dtype, shape);
}

// The parts that cover `slice`, once.
absl::StatusOr<std::vector<const Stored::Part*>> FindParts(const Stored& tensor,
                                                           const TensorSlice& slice) {
  if (slice.whole() != tensor.shape) {
    return InvalidArgument("The shape in shape_and_slice spec ", slice.whole(),
                           " does not match the shape stored in checkpoint: ", tensor.shape);
  }
  std::vector<const Stored::Part*> parts;
  int64_t missing = slice.shape().num_elements();
  for (const Stored::Part& part : tensor.parts) {
    const int64_t common = part.slice.CountCommonElements(slice);
    if (common == 0) continue;
    for (const Stored::Part* other : parts) {
      if (part.slice.CountCommonElements(other->slice) > 0) return Internal("Overlapping slices");
    }
    missing -= common;
    parts.push_back(&part);
  }
  if (missing > 0) return InvalidArgument("The saved slices lack ", missing, " of the elements");
  return parts;
}

absl::StatusOr<Tensor> Assemble(const Stored& tensor, const TensorSlice& slice,
                                const Cancellation& cancellation) {
  RETURN_IF_ERROR(cancellation.status());
  ASSIGN_OR_RETURN(const std::vector<const Stored::Part*> parts, FindParts(tensor, slice));
  if (parts.size() == 1 && parts[0]->slice.shape() == slice.shape()) {
    return ReadPart(tensor, *parts[0]);
  }
  ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(tensor.dtype, slice.shape()));
  const int64_t element_size = DataTypeSize(tensor.dtype);
  for (const Stored::Part* part : parts) {
    RETURN_IF_ERROR(cancellation.status());
    ASSIGN_OR_RETURN(const Tensor saved, ReadPart(tensor, *part));
    RETURN_IF_ERROR(part->slice.ForEachCommonRun(slice, [&](const TensorSlice::Run& run) {
      return CopyElements(tensor.dtype, saved.data() + run.from * element_size,
                          value.mutable_data() + run.to * element_size, run.count);
    }));
  }
  return value;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> TensorSliceReader::FilesOf(std::string_view pattern) {
  // A directory's name may have characters that a pattern gives a meaning.
  if (Files().Stat(pattern).ok()) return std::vector<std::string>{std::string(pattern)};
  return Glob(pattern);
}

absl::StatusOr<TensorSliceReader> TensorSliceReader::Open(std::string_view pattern) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesOf(pattern));
  if (paths.empty()) return NotFound("Failed to find any matching files for ", pattern);
  TensorSliceReader reader;
  reader.pattern_ = pattern;
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(WithPrefix(absl::StrCat("Cannot read '", path, "' as a V1 checkpoint: "),
                               reader.AddFile(path)));
  }
  return reader;
}

absl::Status TensorSliceReader::AddFile(const std::string& path) {
  ASSIGN_OR_RETURN(files_.emplace_back(), SortedTable::Open(path));
  ASSIGN_OR_RETURN(const tensorflow::SavedTensorSlices first, ReadEntry(*files_.back(), ""));
  if (!first.has_meta()) return DataLoss("It has no list of tensors");
  const tensorflow::VersionDef& versions = first.meta().versions();
  if (versions.min_consumer() > kSavedSliceVersion ||
      absl::c_linear_search(versions.bad_consumers(), kSavedSliceVersion)) {
    return InvalidArgument("It is in version ", versions.producer(),
                           " of the format, and tensord reads version ", kSavedSliceVersion);
  }
  for (const tensorflow::SavedSliceMeta& meta : first.meta().tensor()) {
    const absl::StatusOr<Shape> shape = DecodeShape(meta.shape());
    if (!shape.ok()) return DataLoss("It has no valid shape for ", meta.name());
    const DataType dtype = FromProto(meta.type());
    Stored& tensor =
        tensors_.try_emplace(meta.name(), Stored{meta.name(), dtype, *shape, {}}).first->second;
    if (tensor.dtype != dtype || tensor.shape != *shape) {
      return Internal("The shards disagree on the type or shape of ", meta.name());
    }
    for (const tensorflow::TensorSliceProto& proto : meta.slice()) {
      absl::StatusOr<TensorSlice> slice = TensorSlice::FromProto(tensor.shape, proto);
      if (!slice.ok()) return DataLoss(slice.status().message());
      tensor.parts.push_back({*std::move(slice), files_.back().get()});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const Stored*> TensorSliceReader::Find(std::string_view name) const {
  const auto found = tensors_.find(name);
  if (found != tensors_.end()) return &found->second;
  return NotFound("Tensor name \"", absl::Utf8SafeCHexEscape(name),
                  "\" not found in checkpoint files ", pattern_);
}

absl::StatusOr<Tensor> TensorSliceReader::Read(const Stored& tensor, const TensorSlice& slice,
                                               const Cancellation& cancellation) {
  absl::StatusOr<Tensor> value = Assemble(tensor, slice, cancellation);
  if (value.ok()) return value;
  return WithPrefix(absl::StrCat("Cannot restore ", tensor.name, " from '", pattern_, "': "),
                    value.status());
}

}  // namespace tensord
