#ifndef TENSORD_RUNTIME_STATUS_TRACE_DOWNLOAD_H_
#define TENSORD_RUNTIME_STATUS_TRACE_DOWNLOAD_H_

#include <string>

#include "tensord/runtime/status/http_site.h"

namespace tensord {

class StepTracker;
class ThreadPool;

// Records the steps of a task for the next `seconds`, and then gives their Chrome trace. There is
// one at a time, until it has been sent, which bounds their memory. The references must outlive it.
HttpSite::Download TraceDownload(std::string task, const ThreadPool& pool,
                                 const StepTracker& master_steps);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_TRACE_DOWNLOAD_H_
