#ifndef TENSORD_LIB_KERNELS_NN_CTC_BEAM_H_
#define TENSORD_LIB_KERNELS_NN_CTC_BEAM_H_

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"

namespace tensord {

inline constexpr double kLogZero = -std::numeric_limits<double>::infinity();

inline double LogAdd(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kLogZero ? a : a + std::log1p(std::exp(b - a));
}

// The likeliest labelings of the frames so far: prefix beam search (Graves, 2012). It drops the
// prefixes that stock's drops.
class CtcBeam {
 public:
  struct Path {
    std::vector<int64_t> labels;
    double log_probability;
  };

  // `width` is positive.
  explicit CtcBeam(int64_t width);

  // Takes a frame's log probabilities, of which the last is the blank's.
  void Advance(absl::Span<const double> frame);

  // Best first, and fewer if the beam has no more.
  std::vector<Path> Best(int64_t count) const;

 private:
  // Log probabilities of the alignments of a prefix.
  struct Odds {
    double total = kLogZero;
    double blank = kLogZero;  // Of those that end in a blank,
    double label = kLogZero;  // and of the others.
  };

  // A node in the tree of all prefixes that have been in the beam. The first is the empty one.
  struct Prefix {
    bool is_in_beam() const { return now.total > kLogZero; }

    int64_t parent;
    int64_t label;
    Odds now;
    Odds before;  // At the last frame.
  };

  std::vector<int64_t> Ranked() const;
  double ReachedFrom(int64_t parent, int64_t label) const;
  bool Admits(double total) const;
  void Admit(int64_t prefix);
  void Extend(int64_t parent, int64_t label, double log_probability);

  int64_t width_;
  std::vector<Prefix> prefixes_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> children_;  // By parent and label.
  std::vector<std::pair<double, int64_t>> beam_;  // A heap of totals and prefixes, worst first.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CTC_BEAM_H_
