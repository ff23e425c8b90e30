#ifndef TENSORD_PLATFORM_BUCKET_OBJECT_WRITER_H_
#define TENSORD_PLATFORM_BUCKET_OBJECT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tensord/platform/bucket/buffer.h"
#include "tensord/platform/bucket/multipart_upload.h"
#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/service.h"

namespace tensord::bucket {

// The size of the part that follows so many. They grow, since their number is limited and the
// object's size is unknown.
size_t PartBytesAfter(int num_parts);

// Writes an object, which changes only at Publish. A large one is uploaded while it is written, and
// to destroy the writer aborts that. Errors give only the cause. For one thread at a time.
class ObjectWriter {
 public:
  ObjectWriter(Service& service, ObjectName name) : service_(service), name_(std::move(name)) {}

  // Starts with the object's present bytes, if it exists. Only as the first call.
  Status KeepContents();

  uint64_t size() const { return size_; }

  // An error is for good.
  Status Append(std::string_view bytes);
  // More may be appended afterwards. The next time, an object of one part is uploaded again, and
  // a larger one is copied within the store. For one of one part, it may be retried after an error.
  Status Publish();

 private:
  Status AppendToParts(std::string_view bytes);
  Status SendTail();
  Status CompleteUpload();
  Status FailForGood(Status status);

  Service& service_;
  const ObjectName name_;
  uint64_t size_ = 0;
  bool is_published_ = false;
  Status failure_;
  // The object's bytes are those of these three, in order.
  std::optional<ObjectInfo> stored_;
  std::unique_ptr<MultipartUpload> upload_;
  std::shared_ptr<TransferBuffer> tail_;
  size_t tail_size_ = 0;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_OBJECT_WRITER_H_
