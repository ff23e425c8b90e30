#include "tensord/platform/bucket/download_pool.h"

#include <utility>

namespace tensord::bucket {
namespace {

struct Ticket {
  aws_s3_buffer_ticket interface = {};
  std::shared_ptr<TransferBuffer> lent;
  std::unique_ptr<char[]> own;  // If the library wants more than was lent.
  size_t size = 0;
};

aws_byte_buf Claim(aws_s3_buffer_ticket* interface) {
  const Ticket& ticket = *static_cast<Ticket*>(interface->impl);
  return Borrowed(ticket.lent ? ticket.lent->data() : ticket.own.get(), 0, ticket.size);
}

}  // namespace

aws_s3_buffer_pool* DownloadPool::Factory(aws_allocator* /*allocator*/,
                                          aws_s3_buffer_pool_config /*config*/, void* pool) {
  static aws_s3_buffer_pool_vtable methods = [] {
    aws_s3_buffer_pool_vtable table = {};
    table.reserve = [](aws_s3_buffer_pool* self, aws_s3_buffer_pool_reserve_meta wanted) {
      return static_cast<DownloadPool*>(self->impl)->Reserve(wanted);
    };
    table.trim = [](aws_s3_buffer_pool*) {};
    table.acquire = table.release = [](aws_s3_buffer_pool* self) { return self; };
    return table;
  }();
  aws_s3_buffer_pool& interface = static_cast<DownloadPool*>(pool)->interface_;
  interface.vtable = &methods;
  interface.impl = pool;
  return &interface;
}

aws_s3_meta_request* DownloadPool::Lend(std::shared_ptr<TransferBuffer> buffer,
                                        const std::function<aws_s3_meta_request*()>& start) {
  const std::lock_guard lock(mu_);  // The library's thread may ask before `start` has returned.
  aws_s3_meta_request* const request = start();
  if (request != nullptr) lent_[request] = std::move(buffer);
  return request;
}

void DownloadPool::Forget(aws_s3_meta_request* request) {
  const std::lock_guard lock(mu_);
  lent_.erase(request);
}

aws_future_s3_buffer_ticket* DownloadPool::Reserve(const aws_s3_buffer_pool_reserve_meta& wanted) {
  static aws_s3_buffer_ticket_vtable methods = {Claim, nullptr, nullptr};
  auto* const ticket = new Ticket;  // The library counts its references.
  ticket->size = wanted.size;
  {
    const std::lock_guard lock(mu_);
    auto lent = lent_.extract(wanted.meta_request);
    if (lent && lent.mapped()->capacity() >= wanted.size) ticket->lent = std::move(lent.mapped());
  }
  if (ticket->lent == nullptr) ticket->own.reset(new char[wanted.size]);
  aws_s3_buffer_ticket* interface = &ticket->interface;
  interface->vtable = &methods;
  interface->impl = ticket;
  Aws().ref_count_init(&interface->ref_count, ticket,
                       [](void* unused) { delete static_cast<Ticket*>(unused); });
  aws_future_s3_buffer_ticket* const future = Aws().future_s3_buffer_ticket_new(Aws().allocator);
  Aws().future_s3_buffer_ticket_set_result_by_move(future, &interface);
  return future;
}

}  // namespace tensord::bucket
