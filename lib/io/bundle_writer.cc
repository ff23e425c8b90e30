#include "tensord/lib/io/bundle_writer.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/io/bundle_objects.h"
#include "tensord/lib/io/bundle_publishing.h"
#include "tensord/lib/io/masked_crc.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/prefix_lock.h"

namespace tensord {
namespace {

using tensorflow::BundleEntryProto;

BundleEntryProto Describe(DataType dtype, const Shape& shape) {
  BundleEntryProto entry;
  entry.set_dtype(ToProto(dtype));
  EncodeShape(shape, *entry.mutable_shape());
  return entry;
}

// The directory of a sharded save's parts is deleted whenever another save finds it empty.
absl::StatusOr<std::unique_ptr<StagedFile>> StageData(std::string_view prefix,
                                                      const SaveStamp& save) {
  const bool is_part = IsBundlePart(prefix);
  if (!is_part && !Files().TraitsOf(prefix).has_rename) {
    ASSIGN_OR_RETURN(const std::string path, FreeShardPath(prefix));
    return StagedFile::Create(path);
  }
  const auto attempt = [&]() -> absl::StatusOr<std::unique_ptr<StagedFile>> {
    RETURN_IF_ERROR(MakeLastDirectoryFor(prefix));
    return StagedFile::Create(BundleDataPath(prefix, 0, 1), is_part ? StagingTag(save) : "");
  };
  for (int retries = is_part ? 4 : 0;; --retries) {
    absl::StatusOr<std::unique_ptr<StagedFile>> file = attempt();
    if (retries == 0 || !absl::IsNotFound(file.status())) return file;
  }
}

}  // namespace

absl::StatusOr<BundleWriter> BundleWriter::Create(std::string_view prefix,
                                                  Cancellation cancellation,
                                                  const SaveStamp& save) {
  BundleWriter writer;
  writer.prefix_ = prefix;
  writer.cancellation_ = std::move(cancellation);
  writer.save_ = save;
  ASSIGN_OR_RETURN(writer.data_, StageData(prefix, save));
  return writer;
}

absl::Status BundleWriter::Add(const std::string& name, const TensorSlice& slice,
                               const Tensor& value) {
  if (value.shape() != slice.shape()) {
    return InvalidArgument("The slice of ", name, " has the shape ", slice.shape(),
                           ", which does not match the tensor to save: ", value.shape());
  }
  const DataType dtype = value.dtype();
  if (IsPlain(dtype)) {
    return AddPlain(name, slice, dtype,
                    [&](int64_t offset, int64_t /*size*/) { return value.data() + offset; });
  }
  if (dtype != DataType::kString && dtype != DataType::kVariant) {
    return InvalidArgument("Cannot save ", name, ", since it has the type ", dtype);
  }
  return AddEntry(name, slice, dtype, [&] {
    return EncodeBundleObjects(value, [&](std::string_view bytes) { return Append(bytes); });
  });
}

absl::Status BundleWriter::AddInPieces(const std::string& name, const TensorSlice& slice,
                                       DataType dtype,
                                       absl::FunctionRef<void(int64_t, absl::Span<char>)> fill) {
  ASSIGN_OR_RETURN(Tensor piece, Tensor::Allocate(DataType::kUint8, {kBundlePieceBytes}));
  return AddPlain(name, slice, dtype, [&](int64_t offset, int64_t size) {
    fill(offset, piece.mutable_span<char>().first(size));
    return piece.data();
  });
}

absl::Status BundleWriter::AddPlain(const std::string& name, const TensorSlice& slice,
                                    DataType dtype,
                                    absl::FunctionRef<const char*(int64_t, int64_t)> piece_at) {
  const Shape& shape = slice.shape();
  const int64_t total = shape.num_elements() * DataTypeSize(dtype);
  const int64_t row = shape.rank() > 0 && total > 0 ? total / shape[0] : 1;
  const int64_t step = kBundlePieceBytes - (row < kBundlePieceBytes ? kBundlePieceBytes % row : 0);
  return AddEntry(name, slice, dtype, [&]() -> absl::StatusOr<absl::crc32c_t> {
    absl::crc32c_t crc{0};
    for (int64_t offset = 0; offset < total; offset += step) {
      const int64_t size = std::min(step, total - offset);
      const std::string_view piece(piece_at(offset, size), size);
      crc = ExtendCrc(crc, piece);
      RETURN_IF_ERROR(Append(piece));
    }
    return crc;
  });
}

absl::Status BundleWriter::AddEntry(const std::string& name, const TensorSlice& slice,
                                    DataType dtype,
                                    absl::FunctionRef<absl::StatusOr<absl::crc32c_t>()> write) {
  BundleEntryProto entry = Describe(dtype, slice.shape());
  entry.set_offset(static_cast<int64_t>(data_->size()));
  ASSIGN_OR_RETURN(const absl::crc32c_t crc, write());
  entry.set_size(static_cast<int64_t>(data_->size()) - entry.offset());
  entry.set_crc32c(MaskCrc(crc));
  if (slice.is_whole()) return AddBundleEntry(name, entry, entries_);

  BundleEntryProto whole = Describe(dtype, slice.whole());
  slice.ToProto(*whole.add_slices());
  RETURN_IF_ERROR(AddBundleEntry(name, whole, entries_));
  return AddBundleEntry(slice.Key(name), entry, entries_);
}

absl::Status BundleWriter::Append(std::string_view bytes) {
  if (cancellation_.cancelled()) return cancellation_.status();
  return data_->Append(bytes);
}

absl::Status BundleWriter::Finish() {
  RETURN_IF_ERROR(data_->Finish());
  RETURN_IF_ERROR(cancellation_.status());
  if (IsBundlePart(prefix_)) {
    return PublishBundlePart(prefix_, save_, entries_, *data_, cancellation_);
  }
  const auto is_wanted = [&] { return cancellation_.status(); };
  ASSIGN_OR_RETURN(const auto lock, PrefixLock::Acquire(prefix_, cancellation_));
  if (!Files().TraitsOf(prefix_).has_rename) {
    return PublishUploadedBundle(prefix_, *lock, entries_, *data_, is_wanted);
  }
  return PublishBundle(prefix_, *lock, entries_, {data_->path()}, UnpublishedShards::kDelete,
                       is_wanted);
}

}  // namespace tensord
