#include "tensord/platform/bucket/object_reader.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>

#include "tensord/platform/bucket/buffer.h"
#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

// The sizes of requests. The smallest takes little longer than one byte would.
constexpr uint64_t kSmallPiece = kMebibyte / 4;
constexpr uint64_t kMediumPiece = kMebibyte;
constexpr uint64_t kLargePiece = 8 * kMebibyte;
// How far one scan fetches ahead, and all of the process. Beyond that, each still has a few pieces.
constexpr uint64_t kFurthest = 128 * kMebibyte;
constexpr uint64_t kMostBufferBytes = 256 * kMebibyte;
constexpr size_t kPiecesOfRight = 2;
constexpr size_t kMostIdleScans = 4;

}  // namespace

// Reads that follow each other, and what has been asked for on their behalf.
class ObjectReader::Scan {
 public:
  Scan(const ObjectReader& reader, uint64_t offset)
      : reader_(reader),
        // One that goes on from the start is likely to read it all.
        origin_(offset == reader.start_.size() ? 0 : offset),
        requested_(offset),
        ahead_(origin_ == 0 ? 4 * kMediumPiece : 0) {}

  bool Reaches(uint64_t offset) const {
    return offset <= requested_ && offset >= (pieces_.empty() ? requested_ : pieces_[0].offset);
  }
  bool IsFar() const { return ahead_ >= 4 * kLargePiece; }

  Status Read(uint64_t offset, char* bytes, uint64_t end) {
    while (offset < end) {
      DropBefore(offset);
      // The wait for the first piece says nothing of the reader's pace. And one that has read
      // little may stop at any time.
      if (has_read_ && (pieces_.empty() || (pieces_[0].call && !pieces_[0].call->IsReady()))) {
        const uint64_t wanted = std::max(4 * ahead_, kMediumPiece);
        ahead_ = std::max(ahead_, std::min({wanted, 32 * (offset - origin_), kFurthest}));
      }
      BUCKET_RETURN_IF_ERROR(Request(offset, std::clamp(end - offset, ahead_, kFurthest)));
      Piece& piece = pieces_.front();
      if (piece.call) BUCKET_RETURN_IF_ERROR(Await(piece));
      const uint64_t count = std::min(end, piece.end) - offset;
      std::memcpy(bytes, piece.buffer->data() + (offset - piece.offset), count);
      bytes += count;
      offset += count;
      has_read_ = true;
    }
    DropBefore(offset);
    return {};
  }

 private:
  struct Piece {
    uint64_t offset = 0;
    uint64_t end = 0;
    std::shared_ptr<TransferBuffer> buffer;
    std::unique_ptr<Call> call;  // Null once the bytes are here.
  };

  void DropBefore(uint64_t offset) {
    while (!pieces_.empty() && pieces_.front().end <= offset) pieces_.pop_front();
  }

  bool HasRoomFor(uint64_t bytes) const {
    return TransferBuffer::BytesInUse(Direction::kDown) + bytes <= kMostBufferBytes &&
           reader_.service_.endpoint().host().has_room_for(bytes);
  }

  Status Request(uint64_t offset, uint64_t span) {
    Service& service = reader_.service_;
    const uint64_t size = reader_.info_.size;
    while (requested_ < std::min(size, offset + span)) {
      uint64_t capacity = span >= 4 * kLargePiece ? kLargePiece
                          : span > kSmallPiece    ? kMediumPiece
                                                  : kSmallPiece;
      if (!HasRoomFor(capacity)) {
        if (pieces_.size() >= kPiecesOfRight) break;
        capacity = std::min(capacity, kMediumPiece);
      }
      Piece piece;
      piece.offset = requested_;
      piece.end = requested_ + capacity;
      // A store reads whole parts, which most uploads make of this size too.
      if (capacity == kLargePiece) piece.end -= piece.end % kLargePiece;
      piece.end = std::min(size, piece.end);
      BUCKET_ASSIGN_OR_RETURN(piece.buffer, TransferBuffer::Take(capacity, Direction::kDown));
      HttpRequest request = service.NewRequest("GetObject", "GET", reader_.name_);
      request.headers["Range"] = Cat("bytes=", piece.offset, "-", piece.end - 1);
      request.headers["If-Match"] = reader_.info_.etag;
      request.buffer = piece.buffer;
      request.length = piece.end - piece.offset;
      request.is_bulk = true;
      piece.call = std::make_unique<Call>(service.endpoint(), std::move(request));
      requested_ = piece.end;
      pieces_.push_back(std::move(piece));
    }
    return {};
  }

  Status Await(Piece& piece) const {
    BUCKET_ASSIGN_OR_RETURN(const HttpResponse response,
                            reader_.service_.Finish(*piece.call, reader_.name_));
    piece.call = nullptr;
    // Not every store heeds If-Match.
    if (response.length == piece.end - piece.offset &&
        response.Header("etag") == reader_.info_.etag) {
      return {};
    }
    return Error(Code::kAborted, "it has been replaced meanwhile");
  }

  const ObjectReader& reader_;
  const uint64_t origin_;
  uint64_t requested_;  // Where the last piece ends.
  uint64_t ahead_;
  bool has_read_ = false;
  std::deque<Piece> pieces_;
};

Result<std::unique_ptr<ObjectReader>> ObjectReader::Open(Service& service, const ObjectName& name) {
  HttpRequest request = service.NewRequest("GetObject", "GET", name);
  request.headers["Range"] = Cat("bytes=0-", kSmallPiece - 1);
  BUCKET_ASSIGN_OR_RETURN(HttpResponse response,
                          Call(service.endpoint(), std::move(request)).Wait());
  ObjectInfo info;
  // An empty object has no such range.
  if (response.status == 416) return std::make_unique<ObjectReader>(service, name, info, "");
  BUCKET_RETURN_IF_ERROR(service.Explain(response, name));
  const std::string range = response.Header("content-range");
  const std::optional<uint64_t> size = response.status == 206
                                           ? ParseNumber(range.substr(range.find('/') + 1))
                                           : response.body.size();
  info.etag = response.Header("etag");
  if (info.etag.empty() || !size || *size < response.body.size()) {
    return service.NotAStore("no ETag or length");
  }
  info.size = *size;
  return std::make_unique<ObjectReader>(service, name, std::move(info), std::move(response.body));
}

ObjectReader::ObjectReader(Service& service, ObjectName name, ObjectInfo info, std::string start)
    : service_(service), name_(std::move(name)), info_(std::move(info)), start_(std::move(start)) {}

ObjectReader::~ObjectReader() = default;

Result<size_t> ObjectReader::Read(uint64_t offset, char* bytes, size_t count) const {
  if (offset >= info_.size) return size_t{0};
  count = std::min<uint64_t>(count, info_.size - offset);
  const size_t known = offset < start_.size() ? start_.copy(bytes, count, offset) : 0;
  if (known == count) return count;
  std::unique_ptr<Scan> scan = TakeScan(offset + known);
  BUCKET_RETURN_IF_ERROR(scan->Read(offset + known, bytes + known, offset + count));
  PutBack(std::move(scan));
  return count;
}

std::unique_ptr<ObjectReader::Scan> ObjectReader::TakeScan(uint64_t offset) const {
  const std::lock_guard lock(mu_);
  const auto found = std::find_if(idle_.begin(), idle_.end(),
                                  [&](const auto& scan) { return scan->Reaches(offset); });
  if (found == idle_.end()) return std::make_unique<Scan>(*this, offset);
  std::unique_ptr<Scan> scan = std::move(*found);
  idle_.erase(found);
  return scan;
}

void ObjectReader::PutBack(std::unique_ptr<Scan> scan) const {
  const std::lock_guard lock(mu_);
  // Those that were left behind would keep the buffers from a fast one.
  if (scan->IsFar()) idle_.clear();
  if (idle_.size() == kMostIdleScans) idle_.erase(idle_.begin());
  idle_.push_back(std::move(scan));
}

}  // namespace tensord::bucket
