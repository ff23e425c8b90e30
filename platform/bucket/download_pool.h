#ifndef TENSORD_PLATFORM_BUCKET_DOWNLOAD_POOL_H_
#define TENSORD_PLATFORM_BUCKET_DOWNLOAD_POOL_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "tensord/platform/bucket/aws_library.h"
#include "tensord/platform/bucket/buffer.h"

namespace tensord::bucket {

// Takes the place of the library's pool of buffers, which keeps a gibibyte or more to itself. This
// one has a download received straight into its caller's buffer. Thread-safe.
class DownloadPool {
 public:
  // For a client's `buffer_pool_factory_fn`, with a pool that outlives it as the user data.
  static aws_s3_buffer_pool* Factory(aws_allocator*, aws_s3_buffer_pool_config, void* pool);

  // Has the request that `start` returns, if any, use `buffer`, until Forget.
  aws_s3_meta_request* Lend(std::shared_ptr<TransferBuffer> buffer,
                            const std::function<aws_s3_meta_request*()>& start);
  void Forget(aws_s3_meta_request* request);

 private:
  aws_future_s3_buffer_ticket* Reserve(const aws_s3_buffer_pool_reserve_meta& wanted);

  aws_s3_buffer_pool interface_ = {};
  std::mutex mu_;
  std::map<aws_s3_meta_request*, std::shared_ptr<TransferBuffer>> lent_;  // Guarded by `mu_`.
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_DOWNLOAD_POOL_H_
