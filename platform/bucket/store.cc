#include "tensord/platform/bucket/store.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "tensord/platform/bucket/listing.h"
#include "tensord/platform/bucket/multipart_upload.h"
#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

// One request could copy 5 GiB, but only as fast as one connection.
constexpr uint64_t kLargestSingleCopy = 64 * kMebibyte;
constexpr size_t kMostDeletionsUnderWay = 32;

bool IsMissing(const Status& status) { return status.code == Code::kNotFound; }
Status NothingThere() { return Error(Code::kNotFound, "there is no such object or directory"); }
bool IsMarker(const std::string& key) { return key.empty() || key.back() == '/'; }

ObjectName Below(const ObjectName& directory, const std::string& key) {
  return {directory.bucket, directory.AsPrefix() + key};
}

Result<EntryInfo> Examine(Service& service, const ObjectName& name) {
  Status as_file = NothingThere();
  if (!name.key.empty()) {
    const Result<ObjectInfo> object = service.Head(name);
    if (object.ok()) return EntryInfo{false, *object};
    const Code code = object.status().code;
    const bool is_refusal = code == Code::kPermissionDenied;
    if (code != Code::kNotFound && !is_refusal) return object.status();
    if (is_refusal) as_file = object.status();
  }
  // The listing also says what HEAD cannot: that the bucket is missing, or why the keys are
  // refused.
  const Result<std::vector<std::string>> keys = ListKeys(service, name, Depth::kOneLevel, 1);
  if (!keys.ok()) return keys.status();
  if (name.key.empty() || !keys->empty()) return EntryInfo{true, {}};
  return as_file;
}

Status CopyObject(Service& service, const ObjectName& from, const ObjectInfo& info,
                  const ObjectName& to) {
  if (info.size <= kLargestSingleCopy) {
    BUCKET_ASSIGN_OR_RETURN(
        const HttpResponse response,
        service.Run(service.NewCopyRequest("CopyObject", to, "", from, info), from));
    return Xml(response.body).Text("ETag").empty() ? service.NotAStore("no ETag") : Status();
  }
  BUCKET_ASSIGN_OR_RETURN(const auto upload, MultipartUpload::Begin(service, to));
  BUCKET_RETURN_IF_ERROR(upload->AddCopyOf(from, info));
  return upload->Complete().status();
}

Status PutMarker(Service& service, const ObjectName& marker) {
  return service.Run(service.NewRequest("PutObject", "PUT", marker), marker).status();
}

Status DeleteObjects(Service& service, const std::vector<ObjectName>& names) {
  std::deque<Call> calls;
  for (size_t next = 0; next < names.size() || !calls.empty();) {
    if (next < names.size() && calls.size() < kMostDeletionsUnderWay) {
      calls.emplace_back(service.endpoint(),
                         service.NewRequest("DeleteObject", "DELETE", names[next++]));
      continue;
    }
    const Status deleted = service.Finish(calls.front(), names.front()).status();
    if (!deleted.ok() && !IsMissing(deleted)) return deleted;
    calls.pop_front();
  }
  return {};
}

// `keys` are in order. Some stores have real directories, so those go last, from the inside out.
Status DeleteBelow(Service& service, const ObjectName& directory, std::vector<std::string> keys) {
  if (keys.empty() || !keys.front().empty()) keys.insert(keys.begin(), "");
  std::vector<ObjectName> files;
  for (const std::string& key : keys) {
    if (!IsMarker(key)) files.push_back(Below(directory, key));
  }
  BUCKET_RETURN_IF_ERROR(DeleteObjects(service, files));
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    const ObjectName marker = Below(directory, *key);
    // With no key, the request would delete the bucket.
    if (IsMarker(*key) && !marker.key.empty())
      BUCKET_RETURN_IF_ERROR(DeleteObjects(service, {marker}));
  }
  return {};
}

Status RenameDirectory(Service& service, const ObjectName& from, const ObjectName& to) {
  if (from.bucket == to.bucket && to.key.compare(0, from.AsPrefix().size(), from.AsPrefix()) == 0) {
    return Error(Code::kInvalidArgument, "a directory cannot go into itself");
  }
  BUCKET_ASSIGN_OR_RETURN(std::vector<std::string> keys, ListKeys(service, from, Depth::kAll));
  if (keys.empty()) BUCKET_RETURN_IF_ERROR(PutMarker(service, Below(to, "")));
  for (const std::string& key : keys) {
    if (IsMarker(key)) {
      BUCKET_RETURN_IF_ERROR(PutMarker(service, Below(to, key)));
      continue;
    }
    BUCKET_ASSIGN_OR_RETURN(const ObjectInfo info, service.Head(Below(from, key)));
    BUCKET_RETURN_IF_ERROR(CopyObject(service, Below(from, key), info, Below(to, key)));
  }
  return DeleteBelow(service, from, std::move(keys));
}

bool AreSame(const ObjectName& a, const ObjectName& b) {
  return a.bucket == b.bucket && a.key == b.key;
}

}  // namespace

Result<Store::Place> Store::Find(std::string_view path) {
  const std::lock_guard lock(mu_);
  if (services_.empty() || services_.back()->endpoint().IsInForkedChild()) {
    BUCKET_ASSIGN_OR_RETURN(std::unique_ptr<Service> service, Service::Create(scheme_, host_));
    services_.push_back(std::move(service));
  }
  BUCKET_ASSIGN_OR_RETURN(ObjectName name, ObjectName::Parse(path));
  return Place{services_.back().get(), std::move(name)};
}

Result<Store::Place> Store::FindFile(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(Place place, Find(path));
  if (place.name.key.empty()) return Error(Code::kFailedPrecondition, "it is a whole bucket");
  return place;
}

Result<std::unique_ptr<ObjectReader>> Store::OpenForReading(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, FindFile(path));
  return ObjectReader::Open(*place.service, place.name);
}

Result<std::unique_ptr<ObjectWriter>> Store::OpenForWriting(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, FindFile(path));
  return std::make_unique<ObjectWriter>(*place.service, place.name);
}

Result<std::unique_ptr<ObjectWriter>> Store::OpenForAppending(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(std::unique_ptr<ObjectWriter> writer, OpenForWriting(path));
  BUCKET_RETURN_IF_ERROR(writer->KeepContents());
  return writer;
}

Status Store::CreateExclusively(std::string_view path, std::string_view bytes) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, FindFile(path));
  Service& service = *place.service;
  Status taken = Error(Code::kAlreadyExists, "it exists already");
  // On a store that ignores the condition, only two who try at the same moment can both succeed.
  if (service.Head(place.name).ok()) return taken;
  HttpRequest request = service.NewRequest("PutObject", "PUT", place.name);
  request.headers["If-None-Match"] = "*";
  request.body = bytes;
  const std::string writer = MarkWriter(request);
  Status created = service.Put(std::move(request), place.name);
  if (created.code != Code::kAborted) return created;
  // It may be this call's own, from an attempt whose answer was lost.
  const Result<ObjectInfo> found = service.Head(place.name);
  if (!found.ok() && !IsMissing(found.status())) return found.status();
  return found.ok() && found->writer == writer ? Status() : taken;
}

Result<EntryInfo> Store::Stat(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, Find(path));
  return Examine(*place.service, place.name);
}

Result<std::vector<std::string>> Store::List(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, Find(path));
  BUCKET_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                          ListKeys(*place.service, place.name, Depth::kOneLevel));
  if (keys.empty() && !place.name.key.empty()) return NothingThere();
  std::vector<std::string> names;
  for (std::string& key : keys) {
    if (!key.empty() && key.back() == '/') key.pop_back();
    // No path leads to these, and a walk would go round for ever.
    if (!key.empty() && key != "." && key != "..") names.push_back(std::move(key));
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Status Store::MakeDirectories(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, Find(path));
  const Result<EntryInfo> found = Examine(*place.service, place.name);
  if (IsMissing(found.status())) return PutMarker(*place.service, Below(place.name, ""));
  if (!found.ok() || found->is_directory) return found.status();
  return Error(Code::kFailedPrecondition, "it is a file");
}

Status Store::Copy(std::string_view from, std::string_view to) {
  BUCKET_ASSIGN_OR_RETURN(const Place source, FindFile(from));
  BUCKET_ASSIGN_OR_RETURN(const Place target, FindFile(to));
  BUCKET_ASSIGN_OR_RETURN(const EntryInfo found, Examine(*source.service, source.name));
  if (found.is_directory) return Error(Code::kFailedPrecondition, "it is a directory");
  if (AreSame(source.name, target.name)) return {};
  return CopyObject(*source.service, source.name, found.object, target.name);
}

Status Store::Rename(std::string_view from, std::string_view to) {
  BUCKET_ASSIGN_OR_RETURN(const Place source, FindFile(from));
  BUCKET_ASSIGN_OR_RETURN(const Place target, FindFile(to));
  Service& service = *source.service;
  BUCKET_ASSIGN_OR_RETURN(const EntryInfo found, Examine(service, source.name));
  if (AreSame(source.name, target.name)) return {};
  if (found.is_directory) return RenameDirectory(service, source.name, target.name);
  BUCKET_RETURN_IF_ERROR(CopyObject(service, source.name, found.object, target.name));
  return DeleteObjects(service, {source.name});
}

Status Store::Delete(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, FindFile(path));
  Service& service = *place.service;
  BUCKET_ASSIGN_OR_RETURN(const EntryInfo found, Examine(service, place.name));
  if (!found.is_directory) return DeleteObjects(service, {place.name});
  BUCKET_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                          ListKeys(service, place.name, Depth::kOneLevel, 2));
  if (keys.empty() || keys.back().empty()) return DeleteBelow(service, place.name, {});
  return Error(Code::kFailedPrecondition, "the directory is not empty");
}

Status Store::DeleteTree(std::string_view path) {
  BUCKET_ASSIGN_OR_RETURN(const Place place, Find(path));
  Service& service = *place.service;
  BUCKET_ASSIGN_OR_RETURN(const EntryInfo found, Examine(service, place.name));
  if (!found.is_directory) return DeleteObjects(service, {place.name});
  BUCKET_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                          ListKeys(service, place.name, Depth::kAll));
  return DeleteBelow(service, place.name, std::move(keys));
}

}  // namespace tensord::bucket
