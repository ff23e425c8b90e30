#include "tensord/runtime/status/metrics.h"

#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensord/runtime/status/escaping.h"

namespace tensord {
namespace {

std::string Label(std::string_view name, std::string_view value) {
  return absl::StrCat(name, "=\"", EscapeLabel(value), "\"");
}

// StrCat would keep only six digits.
std::string InSeconds(absl::Duration time) {
  return absl::StrFormat("%.6f", absl::ToDoubleSeconds(time));
}

// Appends one metric's header, and then its samples.
class MetricFamily {
 public:
  MetricFamily(std::string& out, std::string_view type, std::string_view name,
               std::string_view help)
      : out_(out), name_(name) {
    absl::StrAppend(&out_, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
  }

  void Add(const absl::AlphaNum& value, std::string_view labels = "",
           std::string_view suffix = "") {
    absl::StrAppend(&out_, name_, suffix, labels.empty() ? "" : absl::StrCat("{", labels, "}"), " ",
                    value, "\n");
  }

 private:
  std::string& out_;
  const std::string_view name_;
};

void AddSteps(const TaskSnapshot& task, std::string& out) {
  const std::array<std::pair<std::string, const StepTimes*>, 2> roles = {
      {{Label("role", "master"), &task.master}, {Label("role", "worker"), &task.worker}}};

  MetricFamily running(out, "gauge", "tensord_running_steps", "Steps that have not ended.");
  for (const auto& [role, times] : roles) running.Add(times->running, role);

  MetricFamily oldest(out, "gauge", "tensord_oldest_running_step_seconds",
                      "Age of the oldest running step, or 0.");
  for (const auto& [role, times] : roles) oldest.Add(InSeconds(times->oldest_running), role);

  MetricFamily ended(out, "counter", "tensord_steps_total", "Steps that have ended, by outcome.");
  for (const auto& [role, times] : roles) {
    for (const auto& [code, count] : times->ended) {
      ended.Add(count, absl::StrCat(role, ",", Label("code", absl::StatusCodeToString(code))));
    }
  }

  MetricFamily histogram(out, "histogram", "tensord_step_duration_seconds",
                         "How long the ended steps took.");
  const auto& bounds = StepTimes::kBucketSeconds;
  for (const auto& [role, times] : roles) {
    int64_t count = 0;
    for (size_t i = 0; i < times->buckets.size(); ++i) {
      count += times->buckets[i];
      const std::string bound = i < bounds.size() ? absl::StrCat(bounds[i]) : "+Inf";
      histogram.Add(count, absl::StrCat(role, ",", Label("le", bound)), "_bucket");
    }
    histogram.Add(InSeconds(times->total), role, "_sum");
    histogram.Add(count, role, "_count");
  }
}

void AddRestarts(const TaskSnapshot& task, std::string& out) {
  MetricFamily awaited(out, "gauge", "tensord_peer_awaited_seconds",
                       "How long calls have been waiting for a task that is restarting.");
  for (const PeerSnapshot& peer : task.peers) {
    if (peer.task.empty() || !peer.health.awaited_for) continue;
    awaited.Add(InSeconds(*peer.health.awaited_for), Label("peer", peer.task));
  }
  if (!task.kept_state) return;

  const KeptStateSnapshot& state = *task.kept_state;
  constexpr std::string_view kOrigins[] = {"nothing", "handover", "snapshot", "refused"};
  MetricFamily(out, "gauge", "tensord_state_origin", "What the task began with.")
      .Add(1, Label("origin", kOrigins[static_cast<int>(state.origin)]));
  MetricFamily(out, "gauge", "tensord_state_lost_seconds",
               "The time whose updates were lost when the task went back to a snapshot.")
      .Add(InSeconds(state.lost_time));
  MetricFamily(out, "gauge", "tensord_state_lost_resources",
               "Resources and tensors of the task's predecessor that could not be kept.")
      .Add(state.lost_resources);
  MetricFamily(out, "counter", "tensord_snapshots_total", "Snapshots that were written whole.")
      .Add(state.snapshots);
  MetricFamily(out, "counter", "tensord_snapshot_failures_total", "Snapshots that were not.")
      .Add(state.failed_writes);
  MetricFamily(out, "counter", "tensord_snapshot_bytes_total", "What the snapshots have written.")
      .Add(state.bytes_written);
  MetricFamily age(out, "gauge", "tensord_snapshot_age_seconds", "What a kill would lose now.");
  if (state.latest) age.Add(InSeconds(task.taken - *state.latest));
}

void AddGrowingTables(const std::vector<TableSummary>& tables, std::string& out) {
  const auto add = [&](int64_t TableSummary::* field, std::string_view type, std::string_view name,
                       std::string_view help) {
    MetricFamily family(out, type, name, help);
    for (const TableSummary& table : tables) {
      family.Add(table.*field, Label("table", table.name));
    }
  };
  if (tables.empty()) return;
  add(&TableSummary::rows, "gauge", "tensord_table_rows", "Rows of a growing table on this task.");
  add(&TableSummary::waiting_keys, "gauge", "tensord_table_waiting_keys",
      "Keys that have been seen too seldom to get a row.");
  add(&TableSummary::bytes, "gauge", "tensord_table_bytes",
      "Size of a growing table, with its index.");
  add(&TableSummary::admissions, "counter", "tensord_table_admissions_total",
      "Rows that training has added.");
  add(&TableSummary::evictions, "counter", "tensord_table_evictions_total",
      "Rows that were dropped for their age or for the cap.");
}

}  // namespace

std::string RenderMetrics(const TaskSnapshot& task, const std::vector<TableSummary>& tables) {
  std::string out;
  const auto gauge = [&](std::string_view name, std::string_view help) {
    return MetricFamily(out, "gauge", name, help);
  };
  gauge("tensord_task_info", "Which task this is.").Add(1, Label("task", task.task));
  gauge("process_start_time_seconds", "When the task started, since the Unix epoch.")
      .Add(absl::ToUnixSeconds(task.started));
  MetricFamily(out, "counter", "process_cpu_seconds_total", "User and system CPU time.")
      .Add(InSeconds(task.cpu_time));
  gauge("process_resident_memory_bytes", "Resident memory.").Add(task.memory.resident);
  gauge("tensord_memory_used_bytes", "The memory that counts against the limit.")
      .Add(task.memory.used);
  gauge("tensord_memory_limit_bytes", "The most memory that the task may use.")
      .Add(task.memory.limit);
  gauge("tensord_reusable_memory_bytes", "Freed memory that is kept for the next tensors.")
      .Add(task.memory.kept_for_reuse);
  gauge("tensord_variables", "Initialized variables.").Add(task.num_variables);
  gauge("tensord_variable_bytes", "Size of all variables.").Add(task.variable_bytes);
  gauge("tensord_sessions", "Open sessions that use this task.").Add(task.sessions.size());

  MetricFamily peers = gauge("tensord_peer_up", "Whether another task answered when last called.");
  for (const PeerSnapshot& peer : task.peers) {
    if (peer.task.empty() || peer.health.state == PeerHealth::State::kUnknown) continue;
    peers.Add(peer.is_failing() ? 0 : 1, Label("peer", peer.task));
  }
  AddSteps(task, out);
  AddRestarts(task, out);
  AddGrowingTables(tables, out);
  return out;
}

}  // namespace tensord
