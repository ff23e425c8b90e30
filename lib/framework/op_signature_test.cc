#include "tensord/lib/framework/op_signature.h"

#include <string_view>
#include <utility>

#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(OpSignatureTest, ReadsEveryPart) {
  constexpr char kExpected[] = R"pb(
    name: "Op"
    input_arg { name: "a" type_attr: "T" number_attr: "N" is_ref: true }
    input_arg { name: "b" type: DT_INT64 }
    output_arg { name: "c" type_list_attr: "L" }
    attr {
      name: "N"
      type: "int"
      has_minimum: true
      minimum: -1
      default_value { i: 2 }
    }
    attr {
      name: "T"
      type: "type"
      allowed_values { list { type: [ DT_FLOAT, DT_BOOL ] } }
    }
    attr {
      name: "L"
      type: "list(type)"
      default_value { list {} }
    }
    attr {
      name: "s"
      type: "string"
      default_value { s: "a = {b};" }
    }
    is_stateful: true
    is_commutative: true
  )pb";
  tensorflow::OpDef expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(kExpected, &expected));
  ASSERT_OK_AND_ASSIGN(const tensorflow::OpDef parsed,
                       ParseOpSignature("Op(a: Ref(N * T); b: int64) -> (c: L) {N: int >= -1 = 2; "
                                        "T: type in [DT_FLOAT, DT_BOOL]; L: list(type) = []; "
                                        R"(s: string = 'a = {b}\073'} stateful commutative)"));
  EXPECT_EQ(parsed.SerializeAsString(), expected.SerializeAsString()) << parsed.DebugString();
}

TEST(OpSignatureTest, NamesWhatItCannotRead) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"Op(x: float)", "Want a signature"},
      {"Op(x float) -> ()", "argument 'x float'"},
      {"Op(x: T) -> ()", "'T' is neither"},
      {"Op() -> () {k int}", "attr 'k int'"},
      {"Op() -> () {k: int = many}", "'many' as int"},
      {"Op() -> () pure", "flag 'pure'"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_ERROR(ParseOpSignature(text), kInvalidArgument, cause);
  }
}

}  // namespace
}  // namespace tensord
