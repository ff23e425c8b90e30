#include "tensord/runtime/status/status_page.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensord/runtime/status/escaping.h"

namespace tensord {
namespace {

// Every std::string that a function here returns is HTML.
using Cells = std::vector<std::string>;

constexpr size_t kMaxRows = 50;
constexpr size_t kMaxNamesInList = 4;
constexpr size_t kMaxNodesInRow = 6;
constexpr size_t kMaxAlerts = 3;  // Of each kind.
// A step looks stuck once it is older than this, and than so many typical steps.
constexpr absl::Duration kStuckAge = absl::Seconds(5);
constexpr int kStuckFactor = 10;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 76em; margin: 1em auto; padding: 0 1em }
h1 { font-size: 1.4em; margin: 0 }
h2 { font-size: 1.1em; margin: 1.2em 0 .2em }
p { margin: .4em 0 }
table { border-collapse: collapse }
th, td { text-align: left; vertical-align: top; padding: .2em 1.5em .2em 0 }
th { font-weight: normal; opacity: .7; white-space: nowrap }
td { border-top: 1px solid #8884 }
code { font: .92em ui-monospace, monospace; overflow-wrap: anywhere }
.alert, .calm { padding: .5em .8em; border-left: 4px solid #d33; background: #d332 }
.calm { border-color: #2a5; background: #2a52 }
strong { color: #d33 }
</style>
)";

std::string Name(std::string_view name) {
  return absl::StrCat("<code>", EscapeHtml(name), "</code>");
}

std::string Names(const std::vector<std::string>& names) {
  Cells shown;
  for (size_t i = 0; i < std::min(names.size(), kMaxNamesInList); ++i) {
    shown.push_back(Name(names[i]));
  }
  std::string list = absl::StrJoin(shown, ", ");
  if (names.size() > shown.size()) {
    absl::StrAppend(&list, " and ", names.size() - shown.size(), " more");
  }
  return list;
}

std::string Time(absl::Duration time) {
  const double seconds = absl::ToDoubleSeconds(time);
  if (seconds < 1) return absl::StrFormat("%.2f&nbsp;ms", seconds * 1000);
  if (seconds < 120) return absl::StrFormat("%.1f&nbsp;s", seconds);
  if (seconds < 7200) return absl::StrFormat("%.0f&nbsp;min", seconds / 60);
  return absl::StrFormat("%.1f&nbsp;h", seconds / 3600);
}

std::string Bytes(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, "&nbsp;B");
  double size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; size >= 1024; ++unit) size /= 1024;
  return absl::StrFormat("%.1f&nbsp;%ciB", size, *unit);
}

template <typename Item, typename RowOf>
std::string Table(std::string_view title, const Cells& columns, const std::vector<Item>& items,
                  RowOf row_of) {
  std::string html = absl::StrCat("<h2>", title, "</h2>\n");
  if (items.empty()) return html + "<p>None.</p>\n";
  absl::StrAppend(&html, "<table><tr><th>", absl::StrJoin(columns, "<th>"), "\n");
  for (size_t i = 0; i < std::min(items.size(), kMaxRows); ++i) {
    absl::StrAppend(&html, "<tr><td>", absl::StrJoin(row_of(items[i]), "<td>"), "\n");
  }
  html += "</table>\n";
  if (items.size() > kMaxRows) {
    absl::StrAppend(&html, "<p>And ", items.size() - kMaxRows, " more.</p>\n");
  }
  return html;
}

std::string Table(std::string_view title, const Cells& columns, const std::vector<Cells>& rows) {
  return Table(title, columns, rows, [](const Cells& row) { return row; });
}

std::string Explain(const BusyNode& node) {
  std::string who = absl::StrCat(Name(node.name), " (", EscapeHtml(node.op), ")");
  switch (node.state) {
    case BusyNode::State::kBlockedOnResource:
      return absl::StrCat(who, " is blocked on ", Name(node.subject), " (", EscapeHtml(node.source),
                          ")");
    case BusyNode::State::kBlocked:
      return who + " is blocked";
    case BusyNode::State::kComputing:
      return who + " is computing";
    case BusyNode::State::kAwaitingTensor:
      return absl::StrCat("the tensor ", Name(node.subject), " has not come from ",
                          Name(node.source));
    case BusyNode::State::kAwaitingFeed:
      return absl::StrCat("the client has not fed ", Name(node.subject));
  }
  return who;
}

// At least one line. The first is the likeliest cause of a long wait.
Cells Explain(const StepSnapshot& step) {
  if (!step.id) {
    return {absl::StrCat("no answer from ", Names(step.awaited_tasks), ". Has it started?")};
  }
  Cells lines;
  const size_t shown = std::min(step.busy_nodes.size(), kMaxNodesInRow);
  if (step.is_computing) lines.emplace_back("this task is computing");
  for (size_t i = 0; i < shown; ++i) lines.push_back(Explain(step.busy_nodes[i]));
  if (step.num_busy_nodes > shown) {
    lines.push_back(absl::StrCat(step.num_busy_nodes - shown, " more nodes have not ended"));
  }
  if (!step.awaited_tasks.empty()) {
    lines.push_back(absl::StrCat("it has not ended on ", Names(step.awaited_tasks)));
  }
  if (lines.empty()) lines.emplace_back("it is starting or ending");
  return lines;
}

// `times` has some.
absl::Duration Percentile(const StepTimes& times, size_t percent) {
  return times.recent[(times.recent.size() - 1) * percent / 100];
}

std::string Verdict(const TaskSnapshot& task) {
  const StepTimes& times = task.master.recent.empty() ? task.worker : task.master;
  const absl::Duration stuck_age =
      times.recent.empty() ? kStuckAge : std::max(kStuckAge, kStuckFactor * Percentile(times, 50));
  Cells alerts;
  for (size_t i = 0; i < std::min(task.peers.size(), kMaxAlerts); ++i) {
    const PeerSnapshot& peer = task.peers[i];
    if (!peer.is_failing()) continue;
    const std::optional<absl::Duration> awaited_for = peer.health.awaited_for;
    alerts.push_back(absl::StrCat(
        Name(peer.task), " at ", Name(peer.health.address),
        awaited_for ? absl::StrCat(" <b>is restarting.</b> Steps have been waiting for it for ",
                                   Time(*awaited_for), ".")
                    : " <b>did not answer</b> when last called."));
  }
  for (size_t i = 0; i < std::min(task.steps.size(), kMaxAlerts); ++i) {
    const StepSnapshot& step = task.steps[i];
    if (step.age < stuck_age) continue;
    alerts.push_back(absl::StrCat(step.id ? "<b>A step has run" : "<b>A new session has waited",
                                  " for ", Time(step.age), ":</b> ", Explain(step).front()));
  }
  if (!alerts.empty()) {
    return absl::StrCat("<p class=alert>", absl::StrJoin(alerts, "<br>\n"), "</p>\n");
  }
  const bool worker_ended_last =
      !task.worker.recent.empty() && task.worker.since_last_end < times.since_last_end;
  const absl::Duration idle = (worker_ended_last ? task.worker : times).since_last_end;
  return absl::StrCat(
      "<p class=calm>",
      task.steps.empty() ? "No step is running here. " : "No step here has waited for long. ",
      times.recent.empty() ? "None has ended yet."
                           : absl::StrCat("The last ended ", Time(idle), " ago."),
      "</p>\n");
}

Cells StepRow(const StepSnapshot& step) {
  Cells what = {step.id ? absl::StrCat(*step.id) : "Looking for the cluster's tasks"};
  if (!step.session.empty()) what.push_back("in session " + Name(step.session));
  if (!step.results.empty()) what.push_back("for " + Names(step.results));
  return {Time(step.age), absl::StrJoin(what, "<br>"), absl::StrJoin(Explain(step), "<br>")};
}

std::string HealthOf(const PeerHealth& health) {
  if (health.awaited_for) return "<strong>restarting</strong>";
  switch (health.state) {
    case PeerHealth::State::kUnknown:
      break;
    case PeerHealth::State::kAnswering:
      return health.linked ? "answering, linked" : "answering";
    case PeerHealth::State::kSilent:
      return "<strong>silent</strong>";
    case PeerHealth::State::kUnreachable:
      return "<strong>unreachable:</strong> " + EscapeHtml(health.problem);
  }
  return "not asked yet";
}

std::string PeerTable(const TaskSnapshot& task) {
  const auto row_of = [&](const PeerSnapshot& peer) -> Cells {
    const absl::Time answer = peer.health.last_answer;
    return {Name(peer.task), Name(peer.health.address), HealthOf(peer.health),
            answer == absl::InfinitePast() ? "" : Time(task.taken - answer) + " ago"};
  };
  return Table("Peers", {"Task", "Address", "Health", "Last answer"}, task.peers, row_of);
}

Cells SessionRow(const SessionSnapshot& session) {
  return {Name(session.handle), Name(session.master),
          session.steps ? absl::StrCat(*session.steps) : "",
          session.since_last_call ? Time(*session.since_last_call) + " ago" : ""};
}

Cells VariableRow(const VariableSnapshot& variable) {
  return {Name(variable.name), EscapeHtml(variable.type), EscapeHtml(variable.shape),
          Bytes(variable.bytes)};
}

// Most jobs have none, and get no section.
std::string GrowingTables(const std::vector<TableSummary>& tables) {
  if (tables.empty()) return "";
  const auto row_of = [](const TableSummary& table) -> Cells {
    return {Name(table.name),   absl::StrCat(table.rows),       absl::StrCat(table.waiting_keys),
            Bytes(table.bytes), absl::StrCat(table.admissions), absl::StrCat(table.evictions)};
  };
  return Table("Growing tables",
               {"Name", "Rows", "Waiting keys", "Size", "Admissions", "Evictions"}, tables, row_of);
}

std::string StepTimesTable(const TaskSnapshot& task) {
  std::vector<Cells> rows;
  const auto add_row = [&](const std::string& role, const StepTimes& times) {
    if (times.recent.empty()) return;
    Cells outcomes;
    for (const auto& [code, count] : times.ended) {
      outcomes.push_back(absl::StrCat(count, " ", absl::StatusCodeToString(code)));
    }
    rows.push_back({role, absl::StrJoin(outcomes, ", "), Time(Percentile(times, 50)),
                    Time(Percentile(times, 99)), Time(times.recent.back()),
                    Time(times.since_last_end) + " ago"});
  };
  add_row("Master", task.master);
  add_row("Worker", task.worker);
  return Table("Step times",
               {"As", "Ended", "Recent median", "99th percentile", "Slowest", "Last ended"}, rows);
}

std::string KeptStateTable(const TaskSnapshot& task) {
  if (!task.kept_state) return "";
  const KeptStateSnapshot& state = *task.kept_state;
  const std::string origins[] = {
      "nothing", "its predecessor's state",
      absl::StrCat("a snapshot, which lacks the updates of ", Time(state.lost_time)),
      "<strong>nothing, since it refused the state</strong>"};
  const Cells row = {origins[static_cast<int>(state.origin)], absl::StrCat(state.lost_resources),
                     absl::StrCat(state.snapshots, ", and ", state.failed_writes, " failed"),
                     state.latest ? Time(task.taken - *state.latest) + " ago" : "none"};
  return Table("Restarts", {"Began with", "Resources lost", "Snapshots", "Latest"},
               std::vector<Cells>{row});
}

std::string MemoryTable(const TaskSnapshot& task) {
  const MemorySnapshot& memory = task.memory;
  const Cells row = {Bytes(memory.resident), Bytes(memory.limit),
                     absl::StrCat(Bytes(task.variable_bytes), " in ", task.num_variables),
                     Bytes(memory.kept_for_reuse)};
  return Table("Memory", {"Resident", "Limit", "Variables", "Kept for reuse"},
               std::vector<Cells>{row});
}

}  // namespace

std::string RenderStatusPage(const TaskSnapshot& task, const std::vector<TableSummary>& tables) {
  const std::string name = EscapeHtml(task.task);
  return absl::StrCat(
      kHead, "<title>", name, " - tensord</title>\n<h1>", name, "</h1>\n<p>tensord, up for ",
      Time(task.taken - task.started),
      " &middot; <a href=metrics>metrics</a>"
      " &middot; <a href=trace>record a trace</a> for Perfetto</p>\n",
      Verdict(task), Table("Running steps", {"Age", "Step", "Waits because"}, task.steps, StepRow),
      PeerTable(task), StepTimesTable(task),
      Table("Sessions", {"Handle", "Master", "Steps", "Last call"}, task.sessions, SessionRow),
      MemoryTable(task), KeptStateTable(task), GrowingTables(tables),
      Table("Largest variables", {"Name", "Type", "Shape", "Size"}, task.largest_variables,
            VariableRow),
      "</html>\n");
}

}  // namespace tensord
