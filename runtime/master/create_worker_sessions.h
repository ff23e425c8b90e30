// Opens and closes the worker sessions that stand behind a master's session.
#ifndef TENSORD_RUNTIME_MASTER_CREATE_WORKER_SESSIONS_H_
#define TENSORD_RUNTIME_MASTER_CREATE_WORKER_SESSIONS_H_

#include "tensord/runtime/master/session_core.h"

namespace tensord {

// Whether the worker sessions for this config have resources of their own.
bool IsolatesState(const tensorflow::ConfigProto& config);

// `session` must last until `done` is called. After a failure some may exist, so delete them.
void CreateWorkerSessions(const SessionCore& session, const Cancellation& cancellation, Done done);
// Only logs failures, and waits no longer than kCleanupTimeout.
void DeleteWorkerSessions(const SessionCore& session, Done done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_CREATE_WORKER_SESSIONS_H_
