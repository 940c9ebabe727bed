#ifndef POSTERN_COMMON_HTTP_URL_QUERY_H_
#define POSTERN_COMMON_HTTP_URL_QUERY_H_

#include <map>
#include <string>

#include "absl/strings/string_view.h"

namespace postern {

// The parameters of a URL query string or a URL-encoded form.
using Query = std::map<std::string, std::string>;

Query ParseQuery(absl::string_view text);
std::string FormatQuery(const Query& query);

std::string PercentEncode(absl::string_view text);

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_URL_QUERY_H_
