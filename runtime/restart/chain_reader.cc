#include "tensord/runtime/restart/chain_reader.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/restart/chain_frame.h"
#include "tensord/runtime/restart/in_parallel.h"

namespace tensord {
namespace {

class PartReader {
 public:
  PartReader(const state::Chain::Part& part, const ReadableFile& file, BlobsById& blobs)
      : part_(part), file_(file), blobs_(blobs) {}

  absl::Status ReadAll() {
    while (position_ < part_.size()) RETURN_IF_ERROR(ReadFrame());
    return absl::OkStatus();
  }

 private:
  absl::Status ReadFrame() {
    const uint64_t start = position_;
    const auto damaged = [&] {
      return DataLoss(part_.file(), " is damaged: it does not match its checksum at byte ", start);
    };
    FrameHeader header;
    BlockMask mask;
    RETURN_IF_ERROR(Read(reinterpret_cast<char*>(&header), sizeof header));
    if (header.size == 0 || header.size > kChainPieceBytes) return damaged();
    if (header.has_mask != 0) RETURN_IF_ERROR(Read(reinterpret_cast<char*>(&mask), sizeof mask));
    const auto for_each_block = [&](auto visit) {
      for (size_t at = 0; at < header.size; at += kChainBlockBytes) {
        if (header.has_mask == 0 || mask.Has(at / kChainBlockBytes)) {
          visit(at, std::min<size_t>(kChainBlockBytes, header.size - at));
        }
      }
    };
    size_t size = 0;
    for_each_block([&](size_t /*at*/, size_t bytes) { size += bytes; });

    // The blob may have shrunk since this layer, or gone.
    absl::Span<char> target;
    if (const auto blob = blobs_.find(header.blob);
        blob != blobs_.end() && header.offset < blob->second.num_bytes()) {
      target = absl::MakeSpan(blob->second.mutable_data(), blob->second.num_bytes())
                   .subspan(header.offset, header.size);
    }
    const bool is_in_place = header.has_mask == 0 && target.size() == size;
    if (!is_in_place) scratch_.resize(kChainPieceBytes);
    char* next = is_in_place ? target.data() : scratch_.data();
    RETURN_IF_ERROR(Read(next, size));
    if (CrcOfFrame(part_.file(), header, mask, {next, size}) != header.crc) return damaged();
    if (is_in_place) return absl::OkStatus();
    for_each_block([&](size_t at, size_t bytes) {
      if (at < target.size()) std::memcpy(&target[at], next, std::min(bytes, target.size() - at));
      next += bytes;
    });
    return absl::OkStatus();
  }

  absl::Status Read(char* bytes, size_t size) {
    ASSIGN_OR_RETURN(const size_t count, file_.Read(position_, {bytes, size}));
    if (count < size) return DataLoss(part_.file(), " is damaged: its last frame is not whole");
    position_ += size;
    return absl::OkStatus();
  }

  const state::Chain::Part& part_;
  const ReadableFile& file_;
  BlobsById& blobs_;
  uint64_t position_ = 0;
  std::vector<char> scratch_;
};

absl::Status ReadPart(const StateFolder& folder, const state::Chain::Part& part, BlobsById& blobs) {
  const std::string path = folder.PathOf(part.file());
  ASSIGN_OR_RETURN(const FileStat found, Files().Stat(path));
  if (found.size != part.size()) {
    return DataLoss(part.file(), found.size < part.size() ? " is cut short" : " is damaged",
                    ": it has ", found.size, " bytes, not ", part.size());
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
  return PartReader(part, *file, blobs).ReadAll();
}

}  // namespace

absl::StatusOr<BlobsById> ReadChain(const StateFolder& folder, const state::Chain& chain,
                                    int num_threads) {
  BlobsById blobs;
  for (const state::Chain::Blob& blob : chain.blobs()) {
    const DataType dtype = FromProto(blob.dtype());
    if (!IsPlain(dtype)) return DataLoss("The manifest lists a tensor of the type ", dtype);
    ASSIGN_OR_RETURN(blobs[blob.id()], Tensor::Allocate(dtype, Shape(blob.dims())));
  }
  for (const state::Chain::Layer& layer : chain.layers()) {
    RETURN_IF_ERROR(
        ForEachInParallel(layer.parts_size(), num_threads, [&](int /*thread*/, size_t index) {
          return ReadPart(folder, layer.parts(static_cast<int>(index)), blobs);
        }));
  }
  for (auto& [id, tensor] : blobs) NormalizeBools(tensor);
  return blobs;
}

}  // namespace tensord
