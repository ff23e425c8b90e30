#include "tensord/lib/kernels/strings/script_ops.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "re2/set.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/strings/encodings.h"

namespace tensord {
namespace {

// The scripts in the order of ICU's numbers, which are the op's results. A dash has no characters.
constexpr std::string_view kScriptNames =
    "Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret "
    "Devanagari Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana "
    "Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic "
    "Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid "
    "Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese "
    "Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi "
    "Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - "
    "Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician "
    "Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang "
    "Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi "
    "Manichaean Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet "
    "- - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui "
    "Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu "
    "Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian "
    "Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - "
    "- Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin "
    "Hanifi_Rohingya Sogdian Old_Sogdian Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho "
    "Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto "
    "Vithkuqi Kawi Nag_Mundari - Garay Gurung_Khema Kirat_Rai Ol_Onal Sunuwar Todhri "
    "Tulu_Tigalari Beria_Erfe Sidetic Tai_Yo Tolong_Siki";
constexpr int32_t kUnknownScript = 103;
constexpr int32_t kNoCodePoint = -1;

// Asks RE2, which has Unicode's table of scripts. Thread-safe.
class Scripts {
 public:
  Scripts() {
    int32_t number = 0;
    for (const std::string_view name : absl::StrSplit(kScriptNames, ' ')) {
      // RE2 refuses the scripts that are newer than it is.
      if (patterns_.Add(absl::StrCat("\\p{", name, "}"), nullptr) >= 0) numbers_.push_back(number);
      ++number;
    }
    is_compiled_ = patterns_.Compile();
  }

  absl::Status Find(absl::Span<const int32_t> codes, int32_t* scripts) const {
    if (!is_compiled_) return Internal("RE2 could not compile its table of scripts");
    std::vector<int> matches;
    for (const int32_t code : codes) {
      int32_t& script = *scripts++;
      script = InRange(code, kMaxCodePoint + 1) ? kUnknownScript : kNoCodePoint;
      if (script == kNoCodePoint || IsSurrogate(code)) continue;
      std::string character;
      AppendUtf8(code, character);
      if (patterns_.Match(character, &matches)) script = numbers_[matches[0]];
    }
    return absl::OkStatus();
  }

 private:
  RE2::Set patterns_{RE2::Quiet, RE2::ANCHOR_BOTH};
  std::vector<int32_t> numbers_;  // Of each pattern's script.
  bool is_compiled_ = false;
};

struct UnicodeScript {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& codes) const {
    static const absl::NoDestructor<Scripts> scripts;
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kInt32, codes.shape()));
    RETURN_IF_ERROR(scripts->Find(codes.span<int32_t>(), result.mutable_data<int32_t>()));
    return result;
  }
};

}  // namespace

void RegisterScriptOps(OpRegistry& ops) { ops.Add<UnicodeScript>("UnicodeScript"); }

}  // namespace tensord
