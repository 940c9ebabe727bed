#include "common/json/json_number.h"

#include <array>
#include <charconv>
#include <cstddef>
#include <limits>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace postern {
namespace {

// Returns the digits of the mantissa, without leading and trailing zeros.
std::string GetSignificantDigits(absl::string_view number) {
  std::string digits;
  for (const char c : number.substr(0, number.find_first_of("eE"))) {
    if (absl::ascii_isdigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

}  // namespace

bool RoundTripsThroughDouble(absl::string_view text) {
  if (text.size() <= std::numeric_limits<double>::digits10 &&
      text.find_first_of("eE") == absl::string_view::npos) {
    return true;
  }
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc())
    return false;
  std::array<char, 32> shortest{};
  const char* end = std::to_chars(shortest.begin(), shortest.end(), value,
                                  std::chars_format::scientific)
                        .ptr;
  return GetSignificantDigits(text) ==
         GetSignificantDigits(
             {shortest.data(), static_cast<size_t>(end - shortest.data())});
}

}  // namespace postern
