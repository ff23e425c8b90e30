#include "tensord/lib/io/bundle_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/numeric/int128.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/io/bundle_objects.h"
#include "tensord/lib/io/masked_crc.h"
#include "tensord/lib/io/path.h"

namespace tensord {

using tensorflow::BundleEntryProto;

// Reads the bytes of one part in order.
class BundleReader::Cursor {
 public:
  Cursor(const Part& part, const Cancellation& cancellation)
      : part_(part), cancellation_(cancellation) {}

  int64_t position() const { return position_; }
  int64_t remaining() const { return part_.entry.size() - position_; }

  absl::Status Read(absl::Span<char> bytes) {
    while (!bytes.empty()) {
      RETURN_IF_ERROR(cancellation_.status());
      const absl::Span<char> piece = bytes.subspan(0, kBundlePieceBytes);
      ASSIGN_OR_RETURN(const size_t got,
                       part_.shard->file->Read(part_.entry.offset() + position_, piece));
      if (got < piece.size()) return DataLoss("'", part_.shard->path, "' was cut short meanwhile");
      crc_ = ExtendCrc(crc_, {piece.data(), piece.size()});
      position_ += static_cast<int64_t>(got);
      bytes.remove_prefix(got);
    }
    return absl::OkStatus();
  }

  // By default, the checksum is that of the bytes that were read.
  absl::Status Verify() const { return Verify(crc_); }
  absl::Status Verify(absl::crc32c_t crc) const {
    if (MaskCrc(crc) == part_.entry.crc32c()) return absl::OkStatus();
    return DataLoss("Checksum does not match for the ", part_.entry.size(), " bytes at offset ",
                    part_.entry.offset(), " of '", part_.shard->path, "'");
  }

 private:
  const Part& part_;
  const Cancellation& cancellation_;
  int64_t position_ = 0;
  absl::crc32c_t crc_{0};
};

absl::StatusOr<BundleReader> BundleReader::Open(std::string_view prefix,
                                                Cancellation cancellation) {
  ASSIGN_OR_RETURN(BundleIndex index, BundleIndex::Open(prefix));
  return BundleReader(prefix, std::move(index), std::move(cancellation));
}

absl::StatusOr<BundleReader::Stored> BundleReader::Find(std::string_view name) {
  ASSIGN_OR_RETURN(BundleEntryProto entry, index_.Find(name));
  const absl::StatusOr<Shape> shape = DecodeShape(entry.shape());
  if (!shape.ok()) return DataLoss("The checkpoint '", prefix_, "' has no valid shape for ", name);
  return Stored{std::string(name), FromProto(entry.dtype()), *shape, std::move(entry)};
}

absl::StatusOr<Tensor> BundleReader::Read(const Stored& tensor, const TensorSlice& slice) {
  absl::StatusOr<Tensor> value = Assemble(tensor, slice);
  RETURN_IF_ERROR(WithContext(value.status(), tensor));
  NormalizeBools(*value);
  return value;
}

absl::Status BundleReader::Stream(const Stored& tensor, const TensorSlice& slice, Sink sink) {
  const absl::StatusOr<std::vector<Part>> parts = FindParts(tensor, slice);
  RETURN_IF_ERROR(WithContext(parts.status(), tensor));
  for (const Part& part : *parts) {
    RETURN_IF_ERROR(WithContext(StreamPart(part, tensor.dtype, slice, sink), tensor));
  }
  return absl::OkStatus();
}

absl::StatusOr<const BundleReader::Shard*> BundleReader::OpenShard(int id) {
  if (const auto open = shards_.find(id); open != shards_.end()) return &open->second;
  Shard shard;
  shard.path = BundleDataPath(prefix_, id, index_.num_shards());
  ASSIGN_OR_RETURN(shard.file, Files().OpenForReading(shard.path));
  ASSIGN_OR_RETURN(shard.size, SizeOf(*shard.file, shard.path));
  return &shards_.emplace(id, std::move(shard)).first->second;
}

// After this, to allocate the part takes memory in proportion to bytes that really exist.
absl::StatusOr<BundleReader::Part> BundleReader::Locate(const Stored& tensor, TensorSlice slice,
                                                        BundleEntryProto entry) {
  const absl::int128 count = slice.shape().num_elements();
  const bool size_fits = IsPlain(tensor.dtype) ? entry.size() == count * DataTypeSize(tensor.dtype)
                                               : entry.size() >= count;
  if (!size_fits || entry.offset() < 0 || entry.dtype() != tensor.entry.dtype()) {
    return DataLoss("An entry of ", entry.size(), " bytes at offset ", entry.offset(),
                    " cannot hold ", tensor.dtype, slice.shape());
  }
  ASSIGN_OR_RETURN(const Shard* shard, OpenShard(entry.shard_id()));
  if (const uint64_t end = uint64_t{0} + entry.offset() + entry.size(); end > shard->size) {
    return DataLoss("'", shard->path, "' is truncated: it has ", shard->size,
                    " bytes, but should have at least ", end);
  }
  return Part{std::move(slice), std::move(entry), shard};
}

absl::StatusOr<std::vector<BundleReader::Part>> BundleReader::FindParts(const Stored& tensor,
                                                                        const TensorSlice& slice) {
  if (DataTypeSize(tensor.dtype) == 0 || tensor.dtype == DataType::kResource) {
    return UnsupportedType(tensor.dtype);
  }
  if (slice.whole() != tensor.shape) {
    return InvalidArgument("The shape in shape_and_slice spec ", slice.whole(),
                           " does not match the shape stored in checkpoint: ", tensor.shape);
  }
  std::vector<Part> parts;
  if (tensor.entry.slices().empty()) {
    ASSIGN_OR_RETURN(Part whole, Locate(tensor, TensorSlice(tensor.shape), tensor.entry));
    parts.push_back(std::move(whole));
    return parts;
  }
  int64_t missing = slice.shape().num_elements();
  for (const tensorflow::TensorSliceProto& proto : tensor.entry.slices()) {
    const absl::StatusOr<TensorSlice> saved = TensorSlice::FromProto(tensor.shape, proto);
    if (!saved.ok()) return DataLoss(saved.status().message());
    const int64_t common = saved->CountCommonElements(slice);
    if (common == 0) continue;
    for (const Part& part : parts) {
      if (saved->CountCommonElements(part.slice) > 0) return Internal("Overlapping slices");
    }
    missing -= common;
    ASSIGN_OR_RETURN(BundleEntryProto entry, index_.Find(saved->Key(tensor.name)));
    ASSIGN_OR_RETURN(Part part, Locate(tensor, *saved, std::move(entry)));
    parts.push_back(std::move(part));
  }
  if (missing > 0) return InvalidArgument("The saved slices lack ", missing, " of the elements");
  return parts;
}

absl::StatusOr<Tensor> BundleReader::Assemble(const Stored& tensor, const TensorSlice& slice) {
  ASSIGN_OR_RETURN(const std::vector<Part> parts, FindParts(tensor, slice));
  if (parts.size() == 1 && parts[0].slice.shape() == slice.shape()) {
    return ReadPart(parts[0], tensor.dtype);
  }
  ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(tensor.dtype, slice.shape()));
  const int64_t element_size = DataTypeSize(tensor.dtype);
  for (const Part& part : parts) {
    if (IsPlain(tensor.dtype)) {
      RETURN_IF_ERROR(
          StreamPart(part, tensor.dtype, slice, [&](int64_t offset, std::string_view bytes) {
            std::memcpy(value.mutable_data() + offset, bytes.data(), bytes.size());
            return absl::OkStatus();
          }));
      continue;
    }
    ASSIGN_OR_RETURN(const Tensor objects, ReadPart(part, tensor.dtype));
    RETURN_IF_ERROR(part.slice.ForEachCommonRun(slice, [&](const TensorSlice::Run& run) {
      return CopyElements(tensor.dtype, objects.data() + run.from * element_size,
                          value.mutable_data() + run.to * element_size, run.count);
    }));
  }
  return value;
}

absl::StatusOr<Tensor> BundleReader::ReadPart(const Part& part, DataType dtype) const {
  ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(dtype, part.slice.shape()));
  Cursor cursor(part, cancellation_);
  if (IsPlain(dtype)) {
    RETURN_IF_ERROR(cursor.Read({value.mutable_data(), value.num_bytes()}));
    RETURN_IF_ERROR(cursor.Verify());
    return value;
  }
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DataType::kUint8, {part.entry.size()}));
  RETURN_IF_ERROR(cursor.Read(bytes.mutable_span<char>()));
  ASSIGN_OR_RETURN(const absl::crc32c_t crc,
                   DecodeBundleObjects({bytes.data(), bytes.num_bytes()}, value));
  RETURN_IF_ERROR(cursor.Verify(crc));
  return value;
}

// It reads even the bytes that `slice` leaves out, since there is one checksum for all.
absl::Status BundleReader::StreamPart(const Part& part, DataType dtype, const TensorSlice& slice,
                                      Sink sink) const {
  Cursor cursor(part, cancellation_);
  ASSIGN_OR_RETURN(
      Tensor buffer,
      Tensor::Allocate(DataType::kUint8, {std::min(kBundlePieceBytes, cursor.remaining())}));
  int64_t buffer_start = 0;  // It holds the bytes from here to the cursor.
  const auto refill = [&] {
    buffer_start = cursor.position();
    return cursor.Read(buffer.mutable_span<char>().subspan(0, cursor.remaining()));
  };
  const int64_t size = DataTypeSize(dtype);
  RETURN_IF_ERROR(part.slice.ForEachCommonRun(slice, [&](const TensorSlice::Run& run) {
    const int64_t end = (run.from + run.count) * size;
    for (int64_t at = run.from * size; at < end; at = cursor.position()) {
      while (cursor.position() <= at) RETURN_IF_ERROR(refill());
      const size_t count = std::min(end, cursor.position()) - at;
      RETURN_IF_ERROR(
          sink(at + (run.to - run.from) * size, {buffer.data() + (at - buffer_start), count}));
    }
    return absl::OkStatus();
  }));
  while (cursor.remaining() > 0) RETURN_IF_ERROR(refill());
  return cursor.Verify();
}

absl::Status BundleReader::WithContext(const absl::Status& status, const Stored& tensor) const {
  if (status.ok()) return status;
  return WithPrefix(absl::StrCat("Cannot restore ", tensor.name, " from '", prefix_, "': "),
                    status);
}

}  // namespace tensord
