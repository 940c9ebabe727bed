// The output format of each mask, and the conditions that can be evaluated on
// masked text.

#ifndef POSTERN_POLICY_SERVICE_MODEL_MASKED_TEXT_H_
#define POSTERN_POLICY_SERVICE_MODEL_MASKED_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "common/config/config.h"

namespace postern::policy {

// Returns true if `text` matches the output format of `mask`.
bool IsMaskedText(config::Mask mask, absl::string_view text);

// Returns a SQL condition that is true unless `value_sql` matches the output
// format of `mask`.
std::string RenderIsNotMaskedText(config::Mask mask,
                                  absl::string_view value_sql);

// Returns true if the LIKE `pattern` targets the output of `mask`: it contains
// the mask's asterisks, or tests only characters that the mask preserves.
bool IsMaskedTextPattern(config::Mask mask, absl::string_view pattern);

// Returns the error message for a read that needs the stored value of the
// masked column `name`.
std::string DescribeMaskedRead(absl::string_view name, config::Mask mask);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_MASKED_TEXT_H_
