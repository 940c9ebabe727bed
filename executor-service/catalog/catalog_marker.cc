#include "executor-service/catalog/catalog_marker.h"

#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

// Objects with an OID from 16384 up were made after initdb.
constexpr char kChangeMarkerSql[] = R"(
SELECT pg_catalog.string_agg(part, ','),
       pg_catalog.concat(
         pg_catalog.current_setting('search_path'),
         pg_catalog.current_setting('TimeZone'),
         pg_catalog.current_setting('DateStyle'),
         pg_catalog.current_setting('statement_timeout'),
         pg_catalog.current_setting('standard_conforming_strings'),
         pg_catalog.current_setting('extra_float_digits'), (
         SELECT pg_catalog.sum(pg_catalog.hashtext(s::text))
         FROM pg_catalog.pg_db_role_setting s))
FROM (
  SELECT pg_catalog.concat(pg_catalog.count(*), ':',
                           pg_catalog.sum(version::text::int8)) AS part
  FROM (
    SELECT 1, xmin FROM pg_catalog.pg_class
      WHERE oid >= 16384 AND relpersistence <> 't'
    UNION ALL SELECT 2, xmin FROM pg_catalog.pg_attribute
      WHERE attrelid >= 16384 AND attnum > 0
    UNION ALL SELECT 3, xmin FROM pg_catalog.pg_type WHERE oid >= 16384
    UNION ALL SELECT 4, xmin FROM pg_catalog.pg_proc WHERE oid >= 16384
    UNION ALL SELECT 5, xmin FROM pg_catalog.pg_operator WHERE oid >= 16384
    UNION ALL SELECT 6, xmin FROM pg_catalog.pg_cast WHERE oid >= 16384
    UNION ALL SELECT 7, xmin FROM pg_catalog.pg_constraint WHERE oid >= 16384
    UNION ALL SELECT 8, xmin FROM pg_catalog.pg_rewrite WHERE oid >= 16384
    UNION ALL SELECT 9, xmin FROM pg_catalog.pg_description WHERE objoid >= 16384
    UNION ALL SELECT 10, xmin FROM pg_catalog.pg_namespace
    UNION ALL SELECT 11, xmin FROM pg_catalog.pg_auth_members
    UNION ALL SELECT 12, xmin FROM pg_catalog.pg_extension
    UNION ALL SELECT 13, xmin FROM pg_catalog.pg_enum
    UNION ALL SELECT 14, xmin FROM pg_catalog.pg_attrdef
    UNION ALL SELECT 15, xmin FROM pg_catalog.pg_trigger
    UNION ALL SELECT 16, xmin FROM pg_catalog.pg_inherits
    UNION ALL SELECT 17, xmin FROM pg_catalog.pg_index WHERE indrelid >= 16384
    UNION ALL SELECT 18, xmin FROM pg_catalog.pg_policy
  ) AS versions (source, version) GROUP BY source
  UNION ALL SELECT pg_catalog.sum(pg_catalog.hashtext(pg_catalog.concat(
    oid, rolname, rolsuper, rolbypassrls, rolinherit)))::text
  FROM pg_catalog.pg_roles ORDER BY 1
) AS parts)";

}  // namespace

Command MakeCatalogMarkerCommand() {
  return {kChangeMarkerSql, Command::Kind::kRunPrepared};
}

}  // namespace postern::executor
