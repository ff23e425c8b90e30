#ifndef TENSORD_PLATFORM_BUCKET_MULTIPART_UPLOAD_H_
#define TENSORD_PLATFORM_BUCKET_MULTIPART_UPLOAD_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/platform/bucket/buffer.h"
#include "tensord/platform/bucket/call.h"
#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/service.h"

namespace tensord::bucket {

// An object that is put together from parts, which travel side by side. It appears at Complete. To
// destroy it sooner aborts the upload, and is all that may follow an error. For one thread at a
// time.
class MultipartUpload {
 public:
  static constexpr int kMostParts = 10'000;

  static Result<std::unique_ptr<MultipartUpload>> Begin(Service& service, const ObjectName& name);

  MultipartUpload(Service& service, ObjectName name, std::string_view id, std::string writer);
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload();

  int num_parts() const { return num_parts_; }

  // Waits for parts, until the process's uploads have room for a buffer of this size, or this one
  // has none under way.
  Status MakeRoom(size_t bytes);
  // Every part but the last must have 5 MiB.
  Status Add(std::shared_ptr<TransferBuffer> buffer, size_t length);
  // The store reads these bytes itself. Complete fails if they change meanwhile. At most once.
  Status AddCopyOf(const ObjectName& source, const ObjectInfo& info);

  // Returns the object's ETag.
  Result<std::string> Complete();

 private:
  std::string NextPartQuery();
  Status FinishOldestPart();

  Service& service_;
  const ObjectName name_;
  const std::string query_;
  const std::string writer_;
  ObjectName source_;
  std::string source_etag_;  // Empty unless parts are copied.
  int num_parts_ = 0;
  std::deque<Call> under_way_;
  std::string finished_;  // As the last request lists them.
  bool is_complete_ = false;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_MULTIPART_UPLOAD_H_
