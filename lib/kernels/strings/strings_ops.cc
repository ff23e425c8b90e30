#include "tensord/lib/kernels/strings/strings_ops.h"

#include "tensord/lib/kernels/strings/base64_ops.h"
#include "tensord/lib/kernels/strings/case_ops.h"
#include "tensord/lib/kernels/strings/feature_cross_ops.h"
#include "tensord/lib/kernels/strings/format_ops.h"
#include "tensord/lib/kernels/strings/hash_ops.h"
#include "tensord/lib/kernels/strings/join_ops.h"
#include "tensord/lib/kernels/strings/ngram_ops.h"
#include "tensord/lib/kernels/strings/regex_ops.h"
#include "tensord/lib/kernels/strings/script_ops.h"
#include "tensord/lib/kernels/strings/split_ops.h"
#include "tensord/lib/kernels/strings/substring_ops.h"
#include "tensord/lib/kernels/strings/unicode_ops.h"

namespace tensord {

void RegisterStringsOps(OpRegistry& ops) {
  RegisterBase64Ops(ops);
  RegisterCaseOps(ops);
  RegisterFeatureCrossOps(ops);
  RegisterFormatOps(ops);
  RegisterHashOps(ops);
  RegisterJoinOps(ops);
  RegisterNGramOps(ops);
  RegisterRegexOps(ops);
  RegisterScriptOps(ops);
  RegisterSplitOps(ops);
  RegisterSubstringOps(ops);
  RegisterUnicodeOps(ops);
}

}  // namespace tensord
