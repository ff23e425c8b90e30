#include "tensord/lib/kernels/state/dual_loss.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tensord {
namespace {

constexpr int kNewtonSteps = 10;  // As many as stock takes.
constexpr double kInfeasible = std::numeric_limits<double>::max();

double XLogX(double x) { return x > 0 ? x * std::log(x) : 0; }

// Solves for t, where the new dual variable is label * (1 + tanh(t)) / 2, and so always feasible.
double AscendLogistic(double label, double score, double dual, double reach) {
  double t = 0;
  for (int step = 0; step < kNewtonSteps; ++step) {
    const double tanh = std::tanh(t);
    t -= (2 * t + label * score + reach * ((1 + tanh) / 2 - label * dual)) /
         (2 + reach * (1 - tanh * tanh) / 2);
  }
  return label * (1 + std::tanh(t)) / 2;
}

// The same, where it is label - exp(t).
double AscendPoisson(double label, double score, double dual, double reach) {
  double t = label > dual ? std::log(label - dual) : 0;
  for (int step = 0; step < kNewtonSteps; ++step) {
    t -= (t - score - reach * (label - std::exp(t) - dual)) / (1 + reach * std::exp(t));
  }
  return label - std::exp(t);
}

}  // namespace

DualLoss::DualLoss(std::string_view name) {
  if (name == "squared_loss") kind_ = Kind::kSquared;
  if (name == "hinge_loss") kind_ = Kind::kHinge;
  if (name == "smooth_hinge_loss") kind_ = Kind::kSmoothHinge;
  if (name == "poisson_loss") kind_ = Kind::kPoisson;
}

absl::StatusOr<double> DualLoss::ReadLabel(float label) const {
  if (kind_ == Kind::kPoisson && label < 0) {
    return InvalidArgument("Only non-negative labels can be used with the Poisson log loss, got ",
                           label);
  }
  if (kind_ == Kind::kSquared || kind_ == Kind::kPoisson || label == 1) return label;
  if (label == 0) return -1;
  return InvalidArgument("Only labels of 0.0 or 1.0 are supported right now. Got ", label);
}

double DualLoss::Primal(double label, double score) const {
  const double margin = label * score;
  const double shortfall = std::max(1 - margin, 0.0);
  switch (kind_) {
    case Kind::kLogistic:
      return std::log1p(std::exp(-std::abs(margin))) + std::max(-margin, 0.0);
    case Kind::kSquared:
      return (score - label) * (score - label) / 2;
    case Kind::kHinge:
      return shortfall;
    case Kind::kSmoothHinge:
      return shortfall < 1 ? shortfall * shortfall / 2 : shortfall - 0.5;
    default:
      return std::exp(score) - margin;
  }
}

double DualLoss::Dual(double label, double dual) const {
  const double share = label * dual;
  switch (kind_) {
    case Kind::kLogistic:
      return XLogX(share) + XLogX(1 - share);
    case Kind::kPoisson:
      return label < dual ? kInfeasible : XLogX(label - dual) - (label - dual);
    default:
      if (kind_ != Kind::kSquared && (share < 0 || share > 1)) return kInfeasible;
      return smoothness() * dual * dual / 2 - share;
  }
}

double DualLoss::Slope(double label, double score) const {
  switch (kind_) {
    case Kind::kLogistic:
      return -label / (1 + std::exp(label * score));
    case Kind::kSquared:
      return score - label;
    case Kind::kHinge:
      return label * score < 1 ? -label : 0;
    case Kind::kSmoothHinge:
      return -label * std::clamp(1 - label * score, 0.0, 1.0);
    default:
      return std::exp(score) - label;
  }
}

double DualLoss::smoothness() const {
  if (kind_ == Kind::kLogistic) return 4;
  return kind_ == Kind::kHinge ? 0 : 1;
}

double DualLoss::Ascend(double label, double score, double dual, double reach) const {
  if (kind_ == Kind::kLogistic) return AscendLogistic(label, score, dual, reach);
  if (kind_ == Kind::kPoisson) return AscendPoisson(label, score, dual, reach);
  const double best = dual + (label - score - smoothness() * dual) / (reach + smoothness());
  if (kind_ == Kind::kSquared) return best;
  // An example without weight or features may sit right on the hinge.
  return std::isnan(best) ? dual : label * std::clamp(label * best, 0.0, 1.0);
}

}  // namespace tensord
