#ifndef TENSORD_PLATFORM_BUCKET_NO_RETRIES_H_
#define TENSORD_PLATFORM_BUCKET_NO_RETRIES_H_

#include "aws/io/retry_strategy.h"

namespace tensord::bucket {

// Lets a client try each request once. The library's strategy of that name refuses even the first
// try. It lasts as long as the process.
aws_retry_strategy* NoRetries();

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_NO_RETRIES_H_
