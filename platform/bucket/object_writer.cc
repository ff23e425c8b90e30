#include "tensord/platform/bucket/object_writer.h"

#include <algorithm>
#include <utility>

#include "tensord/platform/bucket/object_reader.h"

namespace tensord::bucket {

size_t PartBytesAfter(int num_parts) {
  // Two of the largest fit the uploads' buffers. That makes 421 GiB in all.
  constexpr size_t kMebibytes[] = {8, 16, 32, 64, 96};
  return kMebibytes[std::min(num_parts / (MultipartUpload::kMostParts / 5), 4)] * kMebibyte;
}

Status ObjectWriter::KeepContents() {
  const Result<std::unique_ptr<ObjectReader>> opened = ObjectReader::Open(service_, name_);
  if (!opened.ok()) return opened.status().code == Code::kNotFound ? Status() : opened.status();
  const ObjectReader& reader = **opened;
  size_ = reader.info().size;
  is_published_ = true;
  if (size_ >= PartBytesAfter(0)) {
    stored_ = reader.info();
    return {};
  }
  BUCKET_ASSIGN_OR_RETURN(tail_, TransferBuffer::Take(PartBytesAfter(0), Direction::kUp));
  BUCKET_ASSIGN_OR_RETURN(tail_size_, reader.Read(0, tail_->data(), size_));
  return {};
}

Status ObjectWriter::Append(std::string_view bytes) {
  return failure_.ok() ? FailForGood(AppendToParts(bytes)) : failure_;
}

Status ObjectWriter::Publish() {
  if (!failure_.ok() || is_published_) return failure_;
  if (upload_ != nullptr || stored_) {
    BUCKET_RETURN_IF_ERROR(FailForGood(CompleteUpload()));
  } else {
    HttpRequest request = service_.NewRequest("PutObject", "PUT", name_);
    request.buffer = tail_;
    request.length = tail_size_;
    request.is_bulk = tail_size_ > kMebibyte;
    BUCKET_RETURN_IF_ERROR(service_.Put(std::move(request), name_));
  }
  is_published_ = true;
  return {};
}

Status ObjectWriter::AppendToParts(std::string_view bytes) {
  while (!bytes.empty()) {
    if (tail_ != nullptr && tail_size_ == tail_->capacity()) BUCKET_RETURN_IF_ERROR(SendTail());
    if (tail_ == nullptr) {
      const size_t capacity = PartBytesAfter(upload_ ? upload_->num_parts() : 0);
      if (upload_ != nullptr) BUCKET_RETURN_IF_ERROR(upload_->MakeRoom(capacity));
      BUCKET_ASSIGN_OR_RETURN(tail_, TransferBuffer::Take(capacity, Direction::kUp));
    }
    const size_t count = bytes.copy(tail_->data() + tail_size_, tail_->capacity() - tail_size_);
    bytes.remove_prefix(count);
    tail_size_ += count;
    size_ += count;
    is_published_ = false;
  }
  return {};
}

Status ObjectWriter::SendTail() {
  if (upload_ == nullptr) {
    BUCKET_ASSIGN_OR_RETURN(upload_, MultipartUpload::Begin(service_, name_));
    if (stored_) BUCKET_RETURN_IF_ERROR(upload_->AddCopyOf(name_, *stored_));
  }
  return upload_->Add(std::exchange(tail_, nullptr), std::exchange(tail_size_, 0));
}

Status ObjectWriter::CompleteUpload() {
  BUCKET_RETURN_IF_ERROR(SendTail());
  ObjectInfo info;
  info.size = size_;
  BUCKET_ASSIGN_OR_RETURN(info.etag, upload_->Complete());
  stored_ = std::move(info);
  upload_ = nullptr;
  return {};
}

Status ObjectWriter::FailForGood(Status status) {
  if (status.ok()) return status;
  tail_ = nullptr;
  upload_ = nullptr;
  return failure_ = std::move(status);
}

}  // namespace tensord::bucket
