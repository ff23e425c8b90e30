// Makes a client's names safe to show. Long ones are cut short, and bytes other than printable
// ASCII become \xHH, so the result is small and valid UTF-8.
#ifndef TENSORD_RUNTIME_STATUS_ESCAPING_H_
#define TENSORD_RUNTIME_STATUS_ESCAPING_H_

#include <string>
#include <string_view>

namespace tensord {

std::string EscapeHtml(std::string_view name);
// For between the quotes of a Prometheus label, or of a JSON string.
std::string EscapeLabel(std::string_view name);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_ESCAPING_H_
