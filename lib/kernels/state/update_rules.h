// The arithmetic of every update of floating-point variables, in one pass over memory.
#ifndef TENSORD_LIB_KERNELS_STATE_UPDATE_RULES_H_
#define TENSORD_LIB_KERNELS_STATE_UPDATE_RULES_H_

#include <array>

#include "tensord/lib/framework/types.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// How a variable and its slots change with an operand, which for an optimizer is the gradient.
enum class Rule {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kAdadelta,
  kAdagrad,
  kAdagradDA,
  kAdam,
  kAdaMax,
  kAddSign,
  kAmsgrad,
  kCenteredRMSProp,
  kFtrl,
  kGradientDescent,
  kKerasMomentum,
  kMomentum,
  kPowerSign,
  kProximalAdagrad,
  kProximalGradientDescent,
  kRMSProp,
};

// Named as the optimizer ops name them. Each rule reads a few.
struct Hyperparameters {
  double lr = 0;
  double momentum = 0;
  double rho = 0;
  double epsilon = 0;
  double beta1 = 0;
  double beta2 = 0;
  double beta1_power = 0;
  double beta2_power = 0;
  double l1 = 0;
  double l2 = 0;
  double l2_shrinkage = 0;
  double lr_power = 0;
  double global_step = 0;
  double alpha = 0;
  double logbase = 0;
  double sign_decay = 0;
  bool use_nesterov = false;
  bool update_slots = true;
  bool multiply_linear_by_lr = false;
};

inline constexpr int kMaxRuleVariables = 4;

struct Update {
  Rule rule = Rule::kAdd;
  DataType dtype = DataType::kFloat;  // One of kFloatTypes, or complex if the rule takes that.
  Hyperparameters hyper;
  // The variable, then its slots in the order of the op's inputs, then null. `after` may be
  // `before`, and must be if a target row is repeated.
  std::array<const void*, kMaxRuleVariables> before = {};
  std::array<void*, kMaxRuleVariables> after = {};
  const void* operand = nullptr;
};

bool TakesComplex(Rule rule);

// Denormal numbers count as zero, as in stock.
void ApplyUpdate(ThreadPool& pool, const Update& update, const Rows& rows);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_UPDATE_RULES_H_
