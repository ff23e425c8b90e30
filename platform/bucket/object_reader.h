#ifndef TENSORD_PLATFORM_BUCKET_OBJECT_READER_H_
#define TENSORD_PLATFORM_BUCKET_OBJECT_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/service.h"

namespace tensord::bucket {

// Reads an object as it was when it was opened: ABORTED if it has been replaced. Reads that follow
// each other are fetched ahead, in parallel, and further the more often they had to wait. Errors
// give only the cause, and the read may be tried again. Thread-safe.
class ObjectReader {
 public:
  static Result<std::unique_ptr<ObjectReader>> Open(Service& service, const ObjectName& name);

  ObjectReader(Service& service, ObjectName name, ObjectInfo info, std::string start);
  ~ObjectReader();

  // Only its size and its ETag.
  const ObjectInfo& info() const { return info_; }

  // Returns fewer than `count` only at the end.
  Result<size_t> Read(uint64_t offset, char* bytes, size_t count) const;

 private:
  class Scan;

  std::unique_ptr<Scan> TakeScan(uint64_t offset) const;
  void PutBack(std::unique_ptr<Scan> scan) const;

  Service& service_;
  const ObjectName name_;
  const ObjectInfo info_;
  const std::string start_;  // The first bytes, which came with the size.
  mutable std::mutex mu_;
  mutable std::vector<std::unique_ptr<Scan>> idle_;  // Guarded by `mu_`. The latest is last.
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_OBJECT_READER_H_
