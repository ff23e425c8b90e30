#include "tensord/lib/kernels/nn/ctc_beam.h"

#include <algorithm>
#include <functional>

namespace tensord {

CtcBeam::CtcBeam(int64_t width) : width_(width) {
  prefixes_.push_back({-1, -1, {0, 0, kLogZero}, {}});
  Admit(0);
}

void CtcBeam::Advance(absl::Span<const double> frame) {
  const std::vector<int64_t> ranked = Ranked();
  beam_.clear();
  for (const int64_t id : ranked) prefixes_[id].before = prefixes_[id].now;
  for (const int64_t id : ranked) {
    Prefix& prefix = prefixes_[id];
    Odds& now = prefix.now;
    if (id != 0) {
      if (prefixes_[prefix.parent].is_in_beam()) {
        now.label = LogAdd(now.label, ReachedFrom(prefix.parent, prefix.label));
      }
      now.label += frame[prefix.label];
    }
    now.blank = prefix.before.total + frame.back();
    now.total = LogAdd(now.blank, now.label);
    Admit(id);
  }
  for (const int64_t id : ranked) {
    if (!Admits(prefixes_[id].before.total)) continue;
    for (int64_t label = 0; label + 1 < frame.size(); ++label) Extend(id, label, frame[label]);
  }
}

std::vector<CtcBeam::Path> CtcBeam::Best(int64_t count) const {
  std::vector<Path> paths;
  for (int64_t id : Ranked()) {
    if (paths.size() == count) break;
    Path& path = paths.emplace_back(Path{{}, prefixes_[id].now.total});
    for (; id != 0; id = prefixes_[id].parent) path.labels.push_back(prefixes_[id].label);
    std::reverse(path.labels.begin(), path.labels.end());
  }
  return paths;
}

std::vector<int64_t> CtcBeam::Ranked() const {
  std::vector<std::pair<double, int64_t>> sorted = beam_;
  std::sort_heap(sorted.begin(), sorted.end(), std::greater<>());
  std::vector<int64_t> ids;
  ids.reserve(sorted.size());
  for (const auto& [total, id] : sorted) ids.push_back(id);
  return ids;
}

// A label follows itself only after a blank.
double CtcBeam::ReachedFrom(int64_t parent, int64_t label) const {
  const Prefix& from = prefixes_[parent];
  return label == from.label ? from.before.blank : from.before.total;
}

bool CtcBeam::Admits(double total) const {
  return total > (beam_.size() < width_ ? kLogZero : beam_.front().first);
}

void CtcBeam::Admit(int64_t prefix) {
  if (beam_.size() == width_) {
    prefixes_[beam_.front().second].now = {};
    std::pop_heap(beam_.begin(), beam_.end(), std::greater<>());
    beam_.pop_back();
  }
  const double total = prefixes_[prefix].now.total;
  beam_.emplace_back(std::isnan(total) ? kLogZero : total, prefix);
  std::push_heap(beam_.begin(), beam_.end(), std::greater<>());
}

void CtcBeam::Extend(int64_t parent, int64_t label, double log_probability) {
  const auto known = children_.find({parent, label});
  if (known != children_.end() && prefixes_[known->second].is_in_beam()) return;
  const double total = ReachedFrom(parent, label) + log_probability;
  if (!Admits(total)) {
    // If it has left the beam in this frame, it is not extended either.
    if (known != children_.end()) prefixes_[known->second].before = {};
    return;
  }
  const auto [child, is_new] = children_.try_emplace({parent, label}, prefixes_.size());
  if (is_new) prefixes_.push_back({parent, label, {}, {}});
  prefixes_[child->second].now = {total, kLogZero, total};
  Admit(child->second);
}

}  // namespace tensord
