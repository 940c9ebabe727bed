#ifndef POSTERN_COMMON_JSON_JSON_NUMBER_H_
#define POSTERN_COMMON_JSON_JSON_NUMBER_H_

#include "absl/strings/string_view.h"

namespace postern {

// Returns true if a client that parses the JSON number `text` into a double,
// and prints it again, gets the same value.
bool RoundTripsThroughDouble(absl::string_view text);

}  // namespace postern

#endif  // POSTERN_COMMON_JSON_JSON_NUMBER_H_
