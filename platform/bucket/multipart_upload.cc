#include "tensord/platform/bucket/multipart_upload.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

// For all the uploads of the process. Up to 32 MiB of idle buffers come on top.
constexpr size_t kMostBufferBytes = 192 * kMebibyte;
// One connection to S3 carries about 100 MB/s.
constexpr size_t kMostUploadsUnderWay = 16;
constexpr size_t kMostCopiesUnderWay = 32;
constexpr uint64_t kCopyPartBytes = 32 * kMebibyte;

}  // namespace

Result<std::unique_ptr<MultipartUpload>> MultipartUpload::Begin(Service& service,
                                                                const ObjectName& name) {
  HttpRequest request = service.NewRequest("CreateMultipartUpload", "POST", name, "uploads");
  std::string writer = MarkWriter(request);
  BUCKET_ASSIGN_OR_RETURN(const HttpResponse response, service.Run(std::move(request), name));
  const std::string id = Xml(response.body).Text("UploadId");
  if (id.empty()) return service.NotAStore("no UploadId");
  return std::make_unique<MultipartUpload>(service, name, id, std::move(writer));
}

MultipartUpload::MultipartUpload(Service& service, ObjectName name, std::string_view id,
                                 std::string writer)
    : service_(service),
      name_(std::move(name)),
      query_(Cat("uploadId=", EncodeParameter(id))),
      writer_(std::move(writer)) {}

MultipartUpload::~MultipartUpload() {
  if (is_complete_) return;
  // A part that arrived after the abort could stay in the store.
  for (Call& part : under_way_) part.Abandon();
  under_way_.clear();
  // The caller has an error to report already.
  static_cast<void>(
      service_.Run(service_.NewRequest("AbortMultipartUpload", "DELETE", name_, query_), name_));
}

Status MultipartUpload::MakeRoom(size_t bytes) {
  while (!under_way_.empty() &&
         (under_way_.front().IsReady() || under_way_.size() >= kMostUploadsUnderWay ||
          TransferBuffer::BytesInUse(Direction::kUp) + bytes > kMostBufferBytes ||
          !service_.endpoint().host().has_room_for(bytes))) {
    BUCKET_RETURN_IF_ERROR(FinishOldestPart());
  }
  return {};
}

Status MultipartUpload::Add(std::shared_ptr<TransferBuffer> buffer, size_t length) {
  if (num_parts_ == kMostParts) {
    return Error(Code::kResourceExhausted, "an object has at most ", kMostParts, " parts");
  }
  HttpRequest request = service_.NewRequest("UploadPart", "PUT", name_, NextPartQuery());
  request.buffer = std::move(buffer);
  request.length = length;
  request.is_bulk = true;
  under_way_.emplace_back(service_.endpoint(), std::move(request));
  return {};
}

Status MultipartUpload::AddCopyOf(const ObjectName& source, const ObjectInfo& info) {
  source_ = source;
  source_etag_ = info.etag;
  // Equal parts, so that the last is not too small for more to follow.
  const uint64_t count = std::clamp<uint64_t>(info.size / kCopyPartBytes, 1, kMostParts / 5);
  const uint64_t step = (info.size + count - 1) / count;
  for (uint64_t offset = 0; offset < info.size; offset += step) {
    if (under_way_.size() >= kMostCopiesUnderWay) BUCKET_RETURN_IF_ERROR(FinishOldestPart());
    HttpRequest request =
        service_.NewCopyRequest("UploadPartCopy", name_, NextPartQuery(), source, info);
    request.headers["x-amz-copy-source-range"] =
        Cat("bytes=", offset, "-", std::min(offset + step, info.size) - 1);
    under_way_.emplace_back(service_.endpoint(), std::move(request));
  }
  return {};
}

Result<std::string> MultipartUpload::Complete() {
  while (!under_way_.empty()) BUCKET_RETURN_IF_ERROR(FinishOldestPart());
  // Not by x-amz-copy-source-if-match, which SeaweedFS fails for an object that is itself a copy.
  if (!source_etag_.empty()) {
    BUCKET_ASSIGN_OR_RETURN(const ObjectInfo source, service_.Head(source_));
    if (source.etag != source_etag_) return Error(Code::kAborted, "it has been replaced meanwhile");
  }
  HttpRequest request = service_.NewRequest("CompleteMultipartUpload", "POST", name_, query_);
  request.headers["Content-Type"] = "application/xml";
  request.body = Cat("<CompleteMultipartUpload>", finished_, "</CompleteMultipartUpload>");
  Call call(service_.endpoint(), std::move(request));
  const Result<HttpResponse> completed = service_.Finish(call, name_);
  if (!completed.ok() && !call.was_repeated()) return completed.status();

  const Result<ObjectInfo> stored = service_.Head(name_);
  // If only the first answer was lost, the second says that there is no such upload.
  is_complete_ = completed.ok() || (stored.ok() && stored->writer == writer_);
  if (!is_complete_) return completed.status();
  if (!completed.ok()) return stored->etag;
  // S3 may report success, and yet let a deletion that came during the upload win.
  if (stored.status().code == Code::kNotFound) {
    return Error(Code::kAborted, "it has been deleted meanwhile");
  }
  return stored.ok() && stored->writer == writer_ ? stored->etag
                                                  : Xml(completed->body).Text("ETag");
}

std::string MultipartUpload::NextPartQuery() {
  return Cat("partNumber=", ++num_parts_, "&", query_);
}

Status MultipartUpload::FinishOldestPart() {
  BUCKET_ASSIGN_OR_RETURN(const HttpResponse response, service_.Finish(under_way_.front(), name_));
  under_way_.pop_front();
  std::string etag = Xml(response.body).Text("ETag");  // That of a copy.
  if (etag.empty()) etag = response.Header("etag");
  if (etag.empty()) return service_.NotAStore("no ETag");
  finished_ += Cat("<Part><ETag>", etag, "</ETag><PartNumber>", num_parts_ - under_way_.size(),
                   "</PartNumber></Part>");
  return {};
}

}  // namespace tensord::bucket
