#include "tensord/runtime/restart/chain_writer.h"

#include <algorithm>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/runtime/restart/chain_frame.h"

namespace tensord {
namespace {

// Each is a file to open, for a successor that is in a hurry.
constexpr size_t kMaxLayers = 256;
// A larger frame is written from where it lies.
constexpr size_t kMaxBufferedBytes = 256 << 10;

uint64_t BytesOf(const state::Chain::Layer& layer) {
  uint64_t bytes = 0;
  for (const state::Chain::Part& part : layer.parts()) bytes += part.size();
  return bytes;
}

// The next layer is taken to be like the last.
bool IsWorthExtending(const std::vector<state::Chain::Layer>& layers) {
  if (layers.size() < 2) return true;
  uint64_t later = BytesOf(layers.back());
  for (size_t i = 1; i < layers.size(); ++i) later += BytesOf(layers[i]);
  return later <= BytesOf(layers.front()) && layers.size() < kMaxLayers;
}

}  // namespace

// One thread's file of a layer. It is made when it gets its first frame.
class ChainWriter::Part {
 public:
  Part(const StateFolder& folder, StateFolder::File file)
      : folder_(folder), file_(file), name_(file.name()) {}

  absl::Span<char> scratch(size_t size) {
    scratch_.resize(std::max(scratch_.size(), size));
    return {scratch_.data(), size};
  }

  // `hashes` are those of the piece's blocks, or null.
  absl::Status AddPiece(FrameHeader header, std::string_view piece, uint64_t* hashes) {
    BlockMask mask;
    size_t num_changed = 0;
    const size_t num_blocks = (piece.size() + kChainBlockBytes - 1) / kChainBlockBytes;
    const auto block = [&](size_t i) {
      return piece.substr(i * kChainBlockBytes, kChainBlockBytes);
    };
    for (size_t i = 0; hashes != nullptr && i < num_blocks; ++i) {
      const uint64_t hash = std::max<uint64_t>(Fingerprint64(block(i)), 1);
      if (std::exchange(hashes[i], hash) == hash) continue;
      mask.Add(i);
      ++num_changed;
    }
    if (hashes == nullptr || num_changed == num_blocks) return AddFrame(header, mask, piece);
    if (num_changed == 0) return absl::OkStatus();
    changed_.clear();
    for (size_t i = 0; i < num_blocks; ++i) {
      if (mask.Has(i)) changed_ += block(i);
    }
    header.has_mask = 1;
    return AddFrame(header, mask, changed_);
  }

  absl::Status Close(state::Chain::Layer& layer) {
    if (size_ == 0) return absl::OkStatus();
    RETURN_IF_ERROR(Flush());
    RETURN_IF_ERROR(opened_->Sync());
    RETURN_IF_ERROR(opened_->Close());
    state::Chain::Part& part = *layer.add_parts();
    part.set_file(name_);
    part.set_size(size_);
    return absl::OkStatus();
  }

 private:
  absl::Status AddFrame(FrameHeader header, const BlockMask& mask, std::string_view blocks) {
    header.crc = CrcOfFrame(name_, header, mask, blocks);
    const size_t before = buffer_.size();
    buffer_ += BytesOfStruct(header);
    if (header.has_mask != 0) buffer_ += BytesOfStruct(mask);
    size_ += buffer_.size() - before + blocks.size();
    if (buffer_.size() + blocks.size() <= kMaxBufferedBytes) {
      buffer_ += blocks;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Flush());
    return opened_->Append(blocks);
  }

  absl::Status Flush() {
    if (!opened_) {
      ASSIGN_OR_RETURN(opened_, folder_.Create(file_));
    }
    RETURN_IF_ERROR(opened_->Append(buffer_));
    buffer_.clear();
    return absl::OkStatus();
  }

  const StateFolder& folder_;
  const StateFolder::File file_;
  const std::string name_;
  std::unique_ptr<WritableFile> opened_;
  uint64_t size_ = 0;
  std::string buffer_;
  std::string changed_;
  std::vector<char> scratch_;
};

ChainWriter::ChainWriter(const StateFolder& folder, bool is_incremental)
    : folder_(folder), is_incremental_(is_incremental) {}

ChainWriter::~ChainWriter() = default;

void ChainWriter::BeginLayer(int num_threads) {
  if (!is_incremental_ || !IsWorthExtending(layers_)) Forget();
  for (int i = 0; i < num_threads; ++i) {
    parts_.emplace_back(
        folder_, StateFolder::File{folder_.generation(), next_part_++, StateFolder::Kind::kPart});
  }
}

ChainWriter::Blob& ChainWriter::Declare(const std::string& key, DataType dtype,
                                        const Shape& shape) {
  MutexLock lock(mu_);
  Blob& blob = blobs_[key];
  if (blob.id == 0) blob.id = next_blob_++;
  blob.dtype = dtype;
  blob.shape = shape;
  blob.is_current = true;
  const size_t bytes = shape.num_elements() * DataTypeSize(dtype);
  if (is_incremental_) blob.hashes.resize((bytes + kChainBlockBytes - 1) / kChainBlockBytes);
  return blob;
}

absl::Status ChainWriter::Write(int thread, Blob& blob, int64_t begin, int64_t end, Source source) {
  Part& part = parts_[thread];
  absl::Status status;
  for (int64_t offset = begin; status.ok() && offset < end; offset += kChainPieceBytes) {
    const auto size = static_cast<uint32_t>(std::min<int64_t>(end - offset, kChainPieceBytes));
    status = part.AddPiece({blob.id, static_cast<uint64_t>(offset), size},
                           {source(offset, part.scratch(size)), size},
                           is_incremental_ ? &blob.hashes[offset / kChainBlockBytes] : nullptr);
  }
  MutexLock lock(mu_);
  status_.Update(status);
  return status;
}

absl::StatusOr<uint64_t> ChainWriter::Add(int thread, const std::string& key,
                                          const Tensor& tensor) {
  Blob& blob = Declare(key, tensor.dtype(), tensor.shape());
  RETURN_IF_ERROR(
      Write(thread, blob, 0, static_cast<int64_t>(tensor.num_bytes()),
            [&](int64_t offset, absl::Span<char> /*scratch*/) { return tensor.data() + offset; }));
  return blob.id;
}

absl::Status ChainWriter::status() const {
  MutexLock lock(mu_);
  return status_;
}

absl::StatusOr<state::Chain> ChainWriter::EndLayer() {
  RETURN_IF_ERROR(status());
  state::Chain::Layer layer;
  for (Part& part : parts_) RETURN_IF_ERROR(part.Close(layer));
  parts_.clear();
  bytes_written_ += BytesOf(layer);
  if (!layer.parts().empty()) layers_.push_back(std::move(layer));

  state::Chain chain;
  chain.mutable_layers()->Assign(layers_.begin(), layers_.end());
  MutexLock lock(mu_);
  absl::erase_if(blobs_, [](const auto& entry) { return !entry.second.is_current; });
  for (auto& [key, blob] : blobs_) {
    blob.is_current = false;
    state::Chain::Blob& listed = *chain.add_blobs();
    listed.set_id(blob.id);
    listed.set_dtype(ToProto(blob.dtype));
    listed.mutable_dims()->Assign(blob.shape.dims().begin(), blob.shape.dims().end());
  }
  return chain;
}

void ChainWriter::Forget() {
  parts_.clear();
  layers_.clear();
  MutexLock lock(mu_);
  blobs_.clear();
  status_ = absl::OkStatus();
}

}  // namespace tensord
