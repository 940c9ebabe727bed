#include "common/libpq/connection_string.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/files.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"

namespace postern {
namespace {

absl::Status MakeParseError(absl::string_view problem) {
  return absl::InvalidArgumentError(
      absl::StrCat("The connection string is not valid: ", problem));
}

absl::StatusOr<ConnectionSettings> ParseLibpq(const std::string& text) {
  // libpq's error message would include `text`.
  PQconninfoOption* options = PQconninfoParse(text.c_str(), nullptr);
  if (options == nullptr) {
    return MakeParseError(
        "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, as "
        "\"host=… user=… dbname=…\" or as \"Host=…;Username=…;Database=…\". "
        "Percent-encode special characters in a URI, and quote a value that "
        "has spaces.");
  }
  ConnectionSettings settings;
  for (const PQconninfoOption* option = options; option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr)
      settings.keywords[option->keyword] = option->val;
  }
  PQconninfoFree(options);
  return settings;
}

// Rejects an unescaped '@' or '/' in the password: libpq would parse part of it
// as the host, port or database, and print that in errors.
absl::Status CheckUriPassword(absl::string_view uri) {
  uri.remove_prefix(uri.find("://") + 3);
  const size_t userinfo_end = uri.find_first_of("@/");
  if (userinfo_end == absl::string_view::npos) return absl::OkStatus();
  const absl::string_view remaining = uri.substr(userinfo_end + 1);
  if (!absl::StrContains(remaining.substr(0, remaining.find('?')), '@')) {
    return absl::OkStatus();
  }
  return MakeParseError(
      "the user name or password has a character that must be "
      "percent-encoded. Write @ as %40 and / as %2F.");
}

// Consumes one Npgsql value and its semicolon from `text`.
absl::StatusOr<std::string> ConsumeNpgsqlValue(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  std::string value;
  if (absl::StartsWith(text, "'") || absl::StartsWith(text, "\"")) {
    std::optional<std::string> quoted_value = ConsumeQuotedText(text);
    if (!quoted_value.has_value())
      return MakeParseError("a quote is not closed.");
    value = *std::move(quoted_value);
  }
  const size_t end = std::min(text.find(';'), text.size());
  absl::StrAppend(&value, absl::StripAsciiWhitespace(text.substr(0, end)));
  text.remove_prefix(std::min(end + 1, text.size()));
  return value;
}

// `key` is in lower case, without spaces.
absl::Status ApplyNpgsqlSetting(const std::string& key, std::string value,
                                int position, ConnectionSettings& settings) {
  static const auto& kKeywords =
      *new absl::flat_hash_map<absl::string_view, const char*>{
          {"host", "host"},
          {"server", "host"},
          {"port", "port"},
          {"database", "dbname"},
          {"db", "dbname"},
          {"username", "user"},
          {"user", "user"},
          {"userid", "user"},
          {"uid", "user"},
          {"password", "password"},
          {"pwd", "password"},
          {"psw", "password"},
          {"passfile", "passfile"},
          {"sslmode", "sslmode"},
          {"sslcertificate", "sslcert"},
          {"sslkey", "sslkey"},
          {"sslpassword", "sslpassword"},
          {"rootcertificate", "sslrootcert"},
          {"channelbinding", "channel_binding"},
          {"timeout", "connect_timeout"},
          {"applicationname", "application_name"},
          {"targetsessionattributes", "target_session_attrs"},
          {"options", "options"},
          {"searchpath", "options"}};
  // Client-side Npgsql settings with no effect here.
  static const auto& kIgnoredKeys =
      *new absl::flat_hash_set<absl::string_view>{"pooling",
                                                  "minimumpoolsize",
                                                  "minpoolsize",
                                                  "commandtimeout",
                                                  "connectionidlelifetime",
                                                  "connectionlifetime",
                                                  "keepalive",
                                                  "trustservercertificate",
                                                  "includeerrordetail",
                                                  "maxautoprepare",
                                                  "persistsecurityinfo",
                                                  "noresetonclose",
                                                  "multiplexing",
                                                  "enlist",
                                                  "encoding",
                                                  "clientencoding",
                                                  "tcpkeepalive"};
  if (kIgnoredKeys.contains(key)) return absl::OkStatus();
  if (key == "timezone") {
    settings.time_zone = std::move(value);
    return absl::OkStatus();
  }
  if (key == "maximumpoolsize" || key == "maxpoolsize") {
    return absl::SimpleAtoi(value, &settings.max_connections) &&
                   settings.max_connections > 0
               ? absl::OkStatus()
               : MakeParseError("Maximum Pool Size must be a number above 0.");
  }
  const auto keyword = kKeywords.find(key);
  if (keyword == kKeywords.end()) {
    std::vector<absl::string_view> names;
    for (const auto& [name, unused] : kKeywords) names.push_back(name);
    std::ranges::sort(names);
    return MakeParseError(
        absl::StrCat("setting number ", position, " has an unknown name.",
                     FormatSuggestion(key, names),
                     " Quote a password that has a semicolon."));
  }
  std::string& setting = settings.keywords[keyword->second];
  if (key == "sslmode") {
    setting = absl::StrReplaceAll(
        absl::AsciiStrToLower(value),
        {{"verifyca", "verify-ca"}, {"verifyfull", "verify-full"}});
  } else if (key == "searchpath") {
    absl::StrAppend(&setting, " -c search_path=",
                    absl::StrReplaceAll(value, {{"\\", "\\\\"}, {" ", "\\ "}}));
  } else if (key == "options") {
    absl::StrAppend(&setting, " ", value);
  } else {
    setting = std::move(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<ConnectionSettings> ParseNpgsql(absl::string_view text) {
  ConnectionSettings settings;
  for (int position = 1;; ++position) {
    text.remove_prefix(std::min(text.find_first_not_of("; \t"), text.size()));
    if (text.empty()) return settings;
    const size_t equals_index = text.find('=');
    if (equals_index == absl::string_view::npos) {
      return MakeParseError(
          absl::StrCat("setting number ", position,
                       " has no '='. Quote a password that has a semicolon."));
    }
    const std::string key = absl::AsciiStrToLower(
        absl::StrReplaceAll(text.substr(0, equals_index), {{" ", ""}}));
    text.remove_prefix(equals_index + 1);
    ASSIGN_OR_RETURN(std::string value, ConsumeNpgsqlValue(text));
    RETURN_IF_ERROR(
        ApplyNpgsqlSetting(key, std::move(value), position, settings));
  }
}

// Npgsql's form has a semicolon before its second setting.
bool IsNpgsql(absl::string_view text) {
  const size_t first_equals_index = text.find('=');
  if (first_equals_index == absl::string_view::npos) return false;
  return absl::ascii_isupper(text.front()) ||
         text.find(';') < text.find('=', first_equals_index + 1);
}

absl::StatusOr<ConnectionSettings> ParseAnyFormat(const std::string& text) {
  if (text.starts_with("postgres://") || text.starts_with("postgresql://")) {
    RETURN_IF_ERROR(CheckUriPassword(text));
    return ParseLibpq(text);
  }
  return IsNpgsql(text) &&
                 !absl::StrContains(text.substr(0, text.find('=')), "://")
             ? ParseNpgsql(text)
             : ParseLibpq(text);
}

}  // namespace

absl::StatusOr<ConnectionSettings> ParseConnectionString(
    const std::string& text) {
  if (const size_t start = text.find("@env('"); start != std::string::npos) {
    return MakeParseError(absl::StrCat(
        "@env('",
        std::string(
            text.begin() + static_cast<ptrdiff_t>(start) + 6,
            std::find_if_not(
                text.begin() + static_cast<ptrdiff_t>(start) + 6, text.end(),
                [](char c) { return absl::ascii_isalnum(c) || c == '_'; })),
        "') names an environment variable that is not set. Export it."));
  }
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "@file('") &&
                                     absl::ConsumeSuffix(&path, "')")) {
    ASSIGN_OR_RETURN(const std::string content, ReadFile(std::string(path)));
    if (content.starts_with("@file("))
      return MakeParseError("its file names another file.");
    ASSIGN_OR_RETURN(ConnectionSettings settings,
                     ParseConnectionString(std::string(
                         absl::StripPrefix(content, "\xEF\xBB\xBF"))));
    settings.file = std::string(path);
    return settings;
  }
  if (absl::StrContains(text, "@akv('")) {
    return MakeParseError(
        "Azure Key Vault is not supported. Use @env('NAME').");
  }
  ASSIGN_OR_RETURN(
      ConnectionSettings settings,
      ParseAnyFormat(std::string(absl::StripAsciiWhitespace(text))));
  // libpq's errors include these values, and with a wrong separator one value
  // contains the remaining settings.
  for (const auto& [keyword, value] : settings.keywords) {
    if (keyword != "password" && keyword != "sslpassword" &&
        keyword != "options" && absl::StrContains(value, '='))
      return MakeParseError(
          "one value has an equals sign. Separate Npgsql's pairs by "
          "semicolons, and libpq's by spaces.");
  }
  settings.keywords["client_encoding"] = "UTF8";
  settings.keywords.try_emplace("fallback_application_name", "postern");
  settings.keywords.try_emplace("connect_timeout", "5");
  // TCP keepalives detect a failed host, which never closes the connection.
  settings.keywords.try_emplace("keepalives_idle", "10");
  settings.keywords.try_emplace("keepalives_interval", "5");
  settings.keywords.try_emplace("keepalives_count", "3");
  settings.keywords.try_emplace("tcp_user_timeout", "25000");
  return settings;
}

}  // namespace postern
