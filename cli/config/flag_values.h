#ifndef POSTERN_CLI_CONFIG_FLAG_VALUES_H_
#define POSTERN_CLI_CONFIG_FLAG_VALUES_H_

#include <string>
#include <vector>

#include "common/json/json.h"

namespace postern::cli {

// Splits a list flag value, which is comma-separated ("a, b") or a JSON array.
std::vector<std::string> SplitList(const std::string& text);

// Parses `text` as a boolean or an integer if possible, and otherwise returns
// it as a string.
OrderedJson ParseScalar(const std::string& text);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_FLAG_VALUES_H_
