#include "common/http/url_query.h"

#include <curl/curl.h>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"

namespace postern {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string PercentDecode(absl::string_view encoded) {
  const std::string text = absl::StrReplaceAll(encoded, {{"+", " "}});
  int size = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()),
                         &size),
      curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

}  // namespace

Query ParseQuery(absl::string_view text) {
  Query query;
  for (const absl::string_view part :
       absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> pair =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    query[PercentDecode(pair.first)] = PercentDecode(pair.second);
  }
  return query;
}

std::string FormatQuery(const Query& query) {
  return absl::StrJoin(query, "&", [](std::string* out, const auto& pair) {
    absl::StrAppend(out, PercentEncode(pair.first), "=",
                    PercentEncode(pair.second));
  });
}

std::string PercentEncode(absl::string_view text) {
  return CurlText(curl_easy_escape(nullptr, std::string(text).c_str(),
                                   static_cast<int>(text.size())),
                  curl_free)
      .get();
}

}  // namespace postern
