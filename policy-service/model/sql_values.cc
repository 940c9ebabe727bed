#include "policy-service/model/sql_values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {
namespace {

absl::Status MakeExpectedValueError(absl::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", expected));
}

// Quotes `text` as an element of an array, record or hstore literal.
std::string QuoteElement(absl::string_view text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

absl::StatusOr<std::string> ToArrayLiteral(const Json& items,
                                           uint32_t element_oid,
                                           const CatalogIndex& catalog) {
  if (!items.is_array()) return MakeExpectedValueError("an array");
  const bool has_json_elements =
      GetExposedTypeName(element_oid, catalog) == "json";
  const bool has_array_elements =
      catalog.GetBaseType(element_oid).element_oid() != 0;
  std::vector<std::string> element_texts;
  for (const Json& item : items) {
    if (item.is_null()) {
      element_texts.emplace_back("NULL");
    } else if (item.is_array() && !has_json_elements && !has_array_elements) {
      ASSIGN_OR_RETURN(element_texts.emplace_back(),
                       ToArrayLiteral(item, element_oid, catalog));
    } else {
      ASSIGN_OR_RETURN(const std::string text,
                       ToSqlText(item, element_oid, catalog));
      element_texts.push_back(QuoteElement(text));
    }
  }
  return absl::StrCat(
      "{",
      absl::StrJoin(element_texts,
                    catalog.GetBaseType(element_oid).delimiter()),
      "}");
}

absl::StatusOr<std::string> ToRecordLiteral(
    const Json& members, const pg::Relation& composite_relation,
    const CatalogIndex& catalog) {
  std::vector<std::string> element_texts;
  size_t matched_count = 0;
  for (const pg::Column& column : composite_relation.columns()) {
    matched_count += members.count(column.name());
    std::string& item = element_texts.emplace_back();
    if (const Json& member = GetMemberOrNull(members, column.name());
        !member.is_null()) {
      ASSIGN_OR_RETURN(item, ToSqlText(member, column.type_oid(), catalog));
      item = QuoteElement(item);
    }
  }
  if (!members.is_object() || matched_count < members.size()) {
    return MakeExpectedValueError(
        "an object with only the members of its type");
  }
  return absl::StrCat("(", absl::StrJoin(element_texts, ","), ")");
}

absl::StatusOr<std::string> ToHstoreLiteral(const Json& members) {
  if (!members.is_object()) return MakeExpectedValueError("an object");
  std::vector<std::string> pairs;
  for (const auto& [key, value] : members.items()) {
    pairs.push_back(
        absl::StrCat(QuoteElement(key), "=>",
                     value.is_null() ? "NULL" : QuoteElement(ToText(value))));
  }
  return absl::StrJoin(pairs, ",");
}

absl::StatusOr<std::string> ToContainerLiteral(const Json& value,
                                               const pg::Type& type,
                                               const CatalogIndex& catalog) {
  if (value.is_string()) {
    // The string is either JSON or a PostgreSQL literal.
    const absl::StatusOr<Json> parsed = ParseJson(GetStringOrEmpty(value));
    const bool is_json =
        parsed.ok() &&
        (type.element_oid() != 0 ? parsed->is_array() : parsed->is_object());
    return is_json ? ToContainerLiteral(*parsed, type, catalog) : ToText(value);
  }
  if (type.origin() == pg::ORIGIN_BUILT_IN &&
      (type.name() == "int2vector" || type.name() == "oidvector")) {
    return absl::StrReplaceAll(DumpJson(value),
                               {{"[", ""}, {"]", ""}, {"\"", ""}, {",", " "}});
  }
  if (type.element_oid() != 0)
    return ToArrayLiteral(value, type.element_oid(), catalog);
  const pg::Relation* composite_relation =
      catalog.FindRelationByOid(type.relation_oid());
  return composite_relation == nullptr
             ? ToHstoreLiteral(value)
             : ToRecordLiteral(value, *composite_relation, catalog);
}

absl::StatusOr<std::string> ToEnumLabel(std::string text,
                                        const pg::Type& type) {
  if (std::ranges::count(type.labels(), text) > 0) return text;
  const std::vector<absl::string_view> labels(type.labels().begin(),
                                              type.labels().end());
  return MakeExpectedValueError(absl::StrCat(
      "a value of its enum.",
      absl::StripSuffix(FormatSuggestionOrList(text, labels), ".")));
}

// Converts `text` to the session time zone if it has a UTC offset, which
// PostgreSQL would discard for a timestamp without time zone.
absl::StatusOr<std::string> ConvertToSessionZone(std::string text,
                                                 const CatalogIndex& catalog) {
  for (const char* format :
       {"%Y-%m-%d%ET%H:%M:%E*S %Ez", "%Y-%m-%d %H:%M:%E*S %Ez",
        "%Y-%m-%d%ET%H:%M %Ez", "%Y-%m-%d %H:%M %Ez"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr) &&
                         absl::ascii_isdigit(text.front())) {
      absl::TimeZone zone;
      if (!absl::LoadTimeZone(catalog.catalog().session().time_zone(), &zone))
        return MakeExpectedValueError("a local time with no offset");
      return absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S", time, zone);
    }
  }
  return text;
}

// Strips a suffix such as ".0", since some clients serialize every number with
// a fraction.
absl::string_view StripZeroFraction(absl::string_view number) {
  const size_t last_nonzero_index = number.find_last_not_of('0');
  return last_nonzero_index != absl::string_view::npos &&
                 number[last_nonzero_index] == '.'
             ? number.substr(0, last_nonzero_index)
             : number;
}

}  // namespace

std::string GetExposedTypeName(uint32_t type_oid, const CatalogIndex& catalog) {
  static const auto& kNames =
      *new absl::flat_hash_map<absl::string_view, const char*>{
          {"bool", "boolean"},       {"int2", "int"},
          {"int4", "int"},           {"int8", "long"},
          {"float4", "float"},       {"float8", "double"},
          {"numeric", "decimal"},    {"bytea", "bytes"},
          {"uuid", "uuid"},          {"date", "date"},
          {"time", "time"},          {"timetz", "time"},
          {"timestamp", "datetime"}, {"timestamptz", "datetime"},
          {"json", "json"},          {"jsonb", "json"}};
  const pg::Type& type = catalog.GetBaseType(type_oid);
  if (type.element_oid() != 0)
    return GetExposedTypeName(type.element_oid(), catalog) + "[]";
  if (type.kind() == "c" || (type.name() == "hstore" && type.casts_to_json()))
    return "object";
  const auto it = kNames.find(type.name());
  return it != kNames.end() && type.origin() == pg::ORIGIN_BUILT_IN ? it->second
                                                                    : "string";
}

std::string GetSqlTypeName(uint32_t type_oid, const CatalogIndex& catalog) {
  const pg::Type& type = catalog.GetBaseType(type_oid);
  return type.element_oid() == 0
             ? type.name()
             : catalog.GetBaseType(type.element_oid()).name() + "[]";
}

bool IsIntegerType(absl::string_view type) {
  return type == "int" || type == "long";
}

bool IsNumericType(absl::string_view type) {
  return IsIntegerType(type) || type == "decimal" || type == "float" ||
         type == "double";
}

bool IsDecimalNumber(absl::string_view text) {
  double unused = 0;
  return text.find_first_not_of("0123456789+-.eE") == absl::string_view::npos &&
         absl::SimpleAtod(text, &unused);
}

bool IsSortable(uint32_t type_oid, const CatalogIndex& catalog) {
  static constexpr absl::string_view kUnsortableTypes[] = {
      "json", "xml",     "jsonpath",  "hstore",      "xid",
      "cid",  "aclitem", "refcursor", "pg_snapshot", "txid_snapshot"};
  const pg::Type& type = catalog.GetBaseType(type_oid);
  return type.category() != "G" &&
         (type.origin() == pg::ORIGIN_USER ||
          std::ranges::count(kUnsortableTypes, type.name()) == 0) &&
         std::ranges::all_of(catalog.GetComponentTypes(type),
                             [&](const pg::Type* component_type) {
                               return IsSortable(component_type->oid(),
                                                 catalog);
                             });
}

std::string BuildCastSql(const pg::Type& type) {
  return absl::StrCat("::", QuoteIdentifier(type.schema()), ".",
                      QuoteIdentifier(type.name()));
}

std::string BuildRoundTripSql(const std::string& value_sql, uint32_t type_oid,
                              const CatalogIndex& catalog) {
  if (catalog.catalog().session().has_iso_date_style() ||
      catalog.GetBaseType(type_oid).category() != "D")
    return value_sql;
  return absl::StrCat("(pg_catalog.to_jsonb(", value_sql, ") #>> '{}')");
}

absl::StatusOr<std::string> ToSqlText(const Json& value, uint32_t type_oid,
                                      const CatalogIndex& catalog) {
  const pg::Type& type = catalog.GetBaseType(type_oid);
  const std::string exposed_type = GetExposedTypeName(type_oid, catalog);
  if (exposed_type == "json") return DumpJson(value);
  if (exposed_type == "object" || type.element_oid() != 0)
    return ToContainerLiteral(value, type, catalog);
  // An extension type, such as vector or geometry, may accept JSON input.
  if (value.is_structured() &&
      (type.origin() != pg::ORIGIN_EXTENSION || type.category() == "S")) {
    return MakeExpectedValueError(absl::StrCat(
        "one value of type ", exposed_type, ", not an array or object"));
  }
  std::string text = ToText(value);
  if (type.kind() == "e") return ToEnumLabel(std::move(text), type);
  if (IsIntegerType(exposed_type)) {
    int64_t number = 0;
    if (absl::SimpleAtoi(StripZeroFraction(text), &number))
      return absl::StrCat(number);
    return MakeExpectedValueError(
        absl::StrCat("a whole number of type ", exposed_type));
  }
  if (exposed_type == "datetime" && type.name() == "timestamp")
    return ConvertToSessionZone(std::move(text), catalog);
  if (exposed_type != "bytes") return text;
  std::string bytes;
  if (!value.is_string() || !absl::Base64Unescape(text, &bytes))
    return MakeExpectedValueError("base64");
  return "\\x" + absl::BytesToHexString(bytes);
}

absl::Status MakeInvalidValueError(absl::string_view type,
                                   absl::string_view name,
                                   const absl::Status& error) {
  return MakeRefusal(
      type, absl::StrCat("Bad value for ", Quote(name), ": ", error.message(),
                         absl::EndsWith(error.message(), "?") ? "" : "."));
}

std::string FormatArrayLiteral(absl::Span<const std::string> items) {
  const auto append_element = [](std::string* out, const std::string& item) {
    *out += QuoteElement(item);
  };
  return absl::StrCat("{", absl::StrJoin(items, ",", append_element), "}");
}

}  // namespace postern::policy
