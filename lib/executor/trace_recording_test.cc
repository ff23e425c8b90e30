#include "tensord/lib/executor/trace_recording.h"

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Trace::Span UntilNow() { return {Trace::Activity::kRun, 7, 0, MonotonicNanos() + 1}; }

TEST(TraceRecordingTest, EndsWhenItHasTooManySpansOrNames) {
  const ThreadPool pool(1);
  for (const bool has_new_names : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const auto recording, TraceRecording::Start(pool));
    const std::string stem(has_new_names ? 1 << 16 : 1, 'x');
    for (int i = 0; recording->is_open(); ++i) {
      recording->Add(UntilNow(), has_new_names ? stem + std::to_string(i) : stem);
    }
    recording->Add(UntilNow(), "late");
    EXPECT_EQ(TraceRecording::Of(pool), nullptr);
    const Trace trace = recording->Stop();
    EXPECT_TRUE(trace.is_full);
    EXPECT_EQ(trace.spans.size(),
              has_new_names ? TraceRecording::kMaxSubjectBytes >> 16 : TraceRecording::kMaxSpans);
    EXPECT_EQ(trace.spans[0].start_nanos, trace.start_nanos);
  }
  EXPECT_FALSE(TraceRecording::IsAnyOn());
}

TEST(TraceRecordingTest, APoolHasOneAndSeesNoOthersRuns) {
  ExecutorTester tester;
  const ThreadPool idle(1);
  ASSERT_OK_AND_ASSIGN(const auto recording, TraceRecording::Start(idle));
  EXPECT_ERROR(TraceRecording::Start(idle), kUnavailable, "Another trace");
  EXPECT_OK(tester.Run("x = Feed()\n out = Fetch(x)", {{"x", 1}}));
  EXPECT_TRUE(recording->Stop().spans.empty());
}

TEST(TraceRecordingTest, MayStartAndStopWhileRunsAndPlansComeAndGo) {
  ExecutorTester tester(/*num_threads=*/4);
  std::atomic<bool> is_over = false;
  std::vector<std::thread> clients(4);
  for (std::thread& client : clients) {
    client = std::thread([&] {
      for (int i = 0; !is_over; ++i) {
        const auto values = tester.Run("x = Feed()\n y = AddV2(x, x)\n out = Fetch(y)", {{"x", i}});
        EXPECT_EQ(values.value_or(ExecutorTester::Values())["out"], 2 * i);
      }
    });
  }
  for (int traces_with_spans = 0; traces_with_spans < 20;) {
    const auto recording = TraceRecording::Start(tester.pool()).value();
    std::this_thread::yield();
    const Trace trace = recording->Stop();
    for (const Trace::Span& span : trace.spans) EXPECT_LT(span.subject, trace.subjects.size());
    traces_with_spans += trace.spans.empty() ? 0 : 1;
  }
  is_over = true;
  for (std::thread& client : clients) client.join();
}

}  // namespace
}  // namespace tensord
