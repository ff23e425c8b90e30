// A store of objects, shown as files and directories. A directory is whatever keys start with its
// name and a slash. An empty object of just that name keeps one that has no entries.
#ifndef TENSORD_PLATFORM_BUCKET_STORE_H_
#define TENSORD_PLATFORM_BUCKET_STORE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/platform/bucket/host.h"
#include "tensord/platform/bucket/object_reader.h"
#include "tensord/platform/bucket/object_writer.h"
#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/service.h"

namespace tensord::bucket {

struct EntryInfo {
  bool is_directory = false;
  ObjectInfo object;  // Of a file.
};

// Methods are as FileSystem's, but errors give only the cause. Nothing is loaded or read before the
// first call. It must outlive its open files. Thread-safe, and usable after a fork.
class Store {
 public:
  // `scheme` is "s3" or "gs".
  explicit Store(std::string scheme, Host host = {}) : scheme_(std::move(scheme)), host_(host) {}

  Result<std::unique_ptr<ObjectReader>> OpenForReading(std::string_view path);
  Result<std::unique_ptr<ObjectWriter>> OpenForWriting(std::string_view path);
  Result<std::unique_ptr<ObjectWriter>> OpenForAppending(std::string_view path);
  Status CreateExclusively(std::string_view path, std::string_view bytes);

  Result<EntryInfo> Stat(std::string_view path);
  // In order.
  Result<std::vector<std::string>> List(std::string_view path);
  Status MakeDirectories(std::string_view path);

  Status Copy(std::string_view from, std::string_view to);
  // Of a directory, it copies every file before it deletes any.
  Status Rename(std::string_view from, std::string_view to);
  Status Delete(std::string_view path);
  Status DeleteTree(std::string_view path);

 private:
  struct Place {
    Service* service;
    ObjectName name;
  };

  Result<Place> Find(std::string_view path);
  Result<Place> FindFile(std::string_view path);

  const std::string scheme_;
  const Host host_;
  std::mutex mu_;
  // Guarded by `mu_`. The last is this process's, and any others are those of its parents.
  std::vector<std::unique_ptr<Service>> services_;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_STORE_H_
