#include "policy-service/sql/analysis/safe_functions.h"

#include <algorithm>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {
namespace {

// Returns true for the stable and volatile functions that read no
// caller-specified table, catalog or file and have no side effects. A function
// that takes SQL or an object name as text must never be listed.
bool IsAllowlisted(absl::string_view name) {
  static const auto& kAllowlist = *new absl::flat_hash_set<absl::string_view>{
      // Dates and times.
      "age", "clock_timestamp", "date", "date_add", "date_part",
      "date_subtract", "date_trunc", "extract", "generate_series",
      "make_timestamptz", "now", "overlaps", "statement_timestamp", "time",
      "timeofday", "timestamp", "timestamptz", "timetz", "timezone", "to_char",
      "to_date", "to_timestamp", "transaction_timestamp",
      // Text and numbers.
      "array_to_string", "concat", "concat_ws", "convert", "convert_from",
      "convert_to", "format", "int8", "length", "money", "numeric",
      "quote_literal", "quote_nullable", "to_number", "unicode_assigned",
      // JSON and XML.
      "array_to_json", "json_agg", "json_agg_strict", "json_build_array",
      "json_build_object", "json_object_agg", "json_object_agg_strict",
      "json_object_agg_unique", "json_populate_record",
      "json_populate_recordset", "json_to_record", "json_to_recordset",
      "jsonb_agg", "jsonb_agg_strict", "jsonb_build_array",
      "jsonb_build_object", "jsonb_object_agg", "jsonb_object_agg_strict",
      "jsonb_object_agg_unique", "jsonb_path_exists_tz", "jsonb_path_match_tz",
      "jsonb_path_query_array_tz", "jsonb_path_query_first_tz",
      "jsonb_path_query_tz", "jsonb_populate_record",
      "jsonb_populate_recordset", "jsonb_to_record", "jsonb_to_recordset",
      "row_to_json", "to_json", "to_jsonb", "xml", "xml_is_well_formed",
      // Text search.
      "json_to_tsvector", "jsonb_to_tsvector", "phraseto_tsquery",
      "plainto_tsquery", "to_tsquery", "to_tsvector", "ts_headline",
      "websearch_to_tsquery",
      // Random values.
      "array_sample", "array_shuffle", "gen_random_uuid", "random",
      "random_normal", "uuidv4", "uuidv7",
      // Value and session information.
      "current_database", "current_schema", "enum_first", "enum_last",
      "enum_range", "pg_collation_for", "pg_column_size", "version",
      // pg_trgm's operators, unaccent, pgcrypto and uuid-ossp.
      "similarity_op", "strict_word_similarity_commutator_op",
      "strict_word_similarity_op", "word_similarity_commutator_op",
      "word_similarity_op", "unaccent", "gen_random_bytes", "gen_salt",
      "uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4",
      // PostGIS.
      "st_asgeojson", "st_distancespheroid", "st_generatepoints"};
  return kAllowlist.contains(name);
}

bool IsUnsafeInSignature(uint32_t oid, const CatalogIndex& catalog) {
  const pg::Type& type = catalog.GetBaseType(oid);
  if (type.element_oid() != 0) {
    return IsUnsafeInSignature(type.element_oid(), catalog);
  }
  return IsCatalogHandle(type) ||
         (type.origin() == pg::ORIGIN_BUILT_IN &&
          (type.name() == "oid" || type.name() == "cstring" ||
           type.name() == "internal"));
}

}  // namespace

bool IsSafeFunction(const pg::Function& function, const CatalogIndex& catalog) {
  if (function.origin() == pg::ORIGIN_USER) return false;
  if (IsAllowlisted(function.name())) return true;
  if (function.volatility() != "i") return false;
  // An aggregate accesses only its input values.
  if (function.kind() == "a") return true;
  const auto is_unsafe = [&](uint32_t oid) {
    return IsUnsafeInSignature(oid, catalog);
  };
  return !is_unsafe(function.return_oid()) &&
         std::ranges::none_of(function.argument_oids(), is_unsafe);
}

bool IsCatalogHandle(const pg::Type& type) {
  return type.origin() == pg::ORIGIN_BUILT_IN &&
         (type.name() == "aclitem" ||
          (absl::StartsWith(type.name(), "reg") && type.name() != "regconfig"));
}

}  // namespace postern::policy
