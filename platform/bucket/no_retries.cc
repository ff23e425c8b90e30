#include "tensord/platform/bucket/no_retries.h"

#include <cstdint>

namespace tensord::bucket {
namespace {

int GiveToken(aws_retry_strategy* strategy, const aws_byte_cursor* /*partition*/,
              aws_retry_strategy_on_retry_token_acquired_fn* done, void* user_data,
              uint64_t /*timeout_ms*/) {
  auto* const token = new aws_retry_token{};  // The library counts its references.
  token->retry_strategy = strategy;
  aws_atomic_init_int(&token->ref_count, 1);
  done(strategy, AWS_ERROR_SUCCESS, token, user_data);
  return AWS_OP_SUCCESS;
}

aws_retry_strategy* NewStrategy() {
  auto* const methods = new aws_retry_strategy_vtable{};
  methods->acquire_token = GiveToken;
  methods->schedule_retry = [](aws_retry_token*, aws_retry_error_type,
                               aws_retry_strategy_on_retry_ready_fn*, void*) { return AWS_OP_ERR; };
  methods->record_success = [](aws_retry_token*) { return AWS_OP_SUCCESS; };
  methods->release_token = [](aws_retry_token* token) { delete token; };
  auto* const strategy = new aws_retry_strategy{};
  strategy->vtable = methods;
  aws_atomic_init_int(&strategy->ref_count, 1);
  return strategy;
}

}  // namespace

aws_retry_strategy* NoRetries() {
  static aws_retry_strategy* const strategy = NewStrategy();
  return strategy;
}

}  // namespace tensord::bucket
