#ifndef POSTERN_CLI_CONFIG_JSON_EDIT_H_
#define POSTERN_CLI_CONFIG_JSON_EDIT_H_

#include <string>

#include "common/json/json.h"

namespace postern::cli {

// Returns `value` as indented JSON with a trailing newline.
std::string FormatPrettyJson(const OrderedJson& value);

// Edits `text`, which ParseJsonFile() parses as `before`, so that it parses as
// `after`. Preserves comments, layout, key order and line endings. Only an
// object whose keys are removed or reordered is reformatted.
std::string EditJsonText(const std::string& text, const OrderedJson& before,
                         const OrderedJson& after);

// Returns the last item of `list` whose `key` equals `name`. Appends a new item
// if there is no match.
OrderedJson& FindOrAppendItem(OrderedJson& list, const char* key,
                              const std::string& name,
                              bool ignore_case = false);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_JSON_EDIT_H_
