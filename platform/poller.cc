#include "tensord/platform/poller.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "tensord/platform/exception_status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {
namespace {

constexpr int kMinUsualThreads = 8;
constexpr int kMaxThreads = 1024;
constexpr int kSpareLifetimeMillis = 5000;
// Ten times what a handler should take.
constexpr std::chrono::milliseconds kStallTime(10);
constexpr int kStandbyChecks = 100;
constexpr uint32_t kEndEvents = EPOLLRDHUP | EPOLLHUP | EPOLLERR;

uint32_t EventsOf(Poller::Interest interest) {
  return EPOLLET | kEndEvents | (interest.reads ? uint32_t{EPOLLIN} : 0) |
         (interest.writes ? uint32_t{EPOLLOUT} : 0);
}

bool Control(int epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event = {events, {}};
  event.data.fd = descriptor;
  return epoll_ctl(epoll, operation, descriptor, &event) == 0;
}

}  // namespace

Poller::Poller()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_signal_(eventfd(0, EFD_CLOEXEC)),
      post_signal_(eventfd(0, EFD_CLOEXEC)),
      usual_threads_(std::max(kMinUsualThreads, 2 * AvailableCpus())),
      threads_(kMaxThreads) {}

Poller::~Poller() {
  Stop();
  close(post_signal_);
  close(stop_signal_);
  close(epoll_);
}

void Poller::Stop() {
  {
    MutexLock lock(mu_);
    is_stopped_ = true;
    stopped_.NotifyAll();
  }
  eventfd_write(stop_signal_, 1);
  threads_.Drain();
}

absl::Status Poller::Watch(const Socket& socket, std::shared_ptr<Watcher> watcher) {
  MutexLock lock(mu_);
  if (is_stopped_) return Unavailable("The task is shutting down");
  if (num_threads_ == 0) {
    if (!Control(epoll_, EPOLL_CTL_ADD, stop_signal_, EPOLLIN) ||
        !Control(epoll_, EPOLL_CTL_ADD, post_signal_, EPOLLIN | EPOLLET)) {
      return Unavailable(std::generic_category().message(errno));
    }
    KeepAThreadWaiting();
  }
  if (!Control(epoll_, EPOLL_CTL_ADD, socket.descriptor(), EventsOf({}))) {
    return Unavailable(std::generic_category().message(errno));
  }
  watchers_[socket.descriptor()] = std::move(watcher);
  return absl::OkStatus();
}

void Poller::WatchOnce(const Socket& socket, Interest interest) const {
  Control(epoll_, EPOLL_CTL_MOD, socket.descriptor(), EventsOf(interest) | EPOLLONESHOT);
}

void Poller::Forget(const Socket& socket) {
  Control(epoll_, EPOLL_CTL_DEL, socket.descriptor(), 0);
  decltype(watchers_)::node_type released_after_the_lock;
  MutexLock lock(mu_);
  released_after_the_lock = watchers_.extract(socket.descriptor());
}

void Poller::Post(absl::AnyInvocable<void()> work) {
  {
    MutexLock lock(mu_);
    posted_.push_back(std::move(work));
  }
  eventfd_write(post_signal_, 1);
}

void Poller::KeepAThreadWaiting() {
  const bool is_standby = num_threads_ >= usual_threads_;
  if (is_stopped_ || (is_standby && std::exchange(has_standby_, true))) return;
  if (!is_standby) {
    ++num_threads_;
    ++num_waiting_;
  }
  threads_.Schedule([this, is_standby] {
    pthread_setname_np(pthread_self(), "tensord-net");
    MutexLock lock(mu_);
    if (is_standby) {
      const bool is_needed = AwaitStall();
      has_standby_ = false;
      if (!is_needed) return;
      ++num_threads_;
      ++num_waiting_;
    }
    Serve();
    --num_waiting_;
    --num_threads_;
  });
}

bool Poller::AwaitStall() {
  for (int calm_checks = 0; !is_stopped_ && calm_checks < kStandbyChecks;) {
    const uint64_t before = num_events_;
    stopped_.WaitFor(mu_, kStallTime);
    if (num_waiting_ == 0 && num_events_ == before) return true;
    calm_checks = num_waiting_ == 0 ? 0 : calm_checks + 1;
  }
  return false;
}

// Linux wakes the thread that began to wait last, so spare ones stay asleep and time out.
void Poller::Serve() {
  while (true) {
    const int timeout = num_threads_ == 1 ? -1 : kSpareLifetimeMillis;
    mu_.unlock();
    epoll_event event = {};
    const int count = epoll_wait(epoll_, &event, 1, timeout);
    mu_.lock();
    if (count == 1 ? event.data.fd == stop_signal_ : count == 0 && num_waiting_ > 1) return;
    if (count != 1) continue;
    absl::AnyInvocable<void()> work;
    std::shared_ptr<Watcher> watcher;
    if (const auto found = watchers_.find(int{event.data.fd}); found != watchers_.end()) {
      watcher = found->second;
    } else if (event.data.fd == post_signal_ && !posted_.empty()) {
      work = std::move(posted_.front());
      posted_.pop_front();
      if (!posted_.empty()) eventfd_write(post_signal_, 1);  // Signals may have been merged.
    } else {
      continue;
    }
    ++num_events_;
    if (--num_waiting_ == 0) KeepAThreadWaiting();
    mu_.unlock();
    LogExceptions([&] {
      if (work) return work();
      const auto has = [&](uint32_t mask) { return (event.events & (mask | kEndEvents)) != 0; };
      watcher->OnReady({has(EPOLLIN), has(EPOLLOUT), has(0)});
    });
    work = nullptr;
    watcher = nullptr;
    mu_.lock();
    ++num_waiting_;
  }
}

}  // namespace tensord
