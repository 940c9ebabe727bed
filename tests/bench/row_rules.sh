# shellcheck shell=bash
# Times rewritten statements against the originals under native row security, on
# a million rows. bench.sh sources it, with PostgreSQL running.

createdb row_policy
psql -qX row_policy <<'SQL'
CREATE TABLE acct AS SELECT n AS id, n % 2 AS tenant, md5(n::text) AS note, n::text AS ssn
FROM generate_series(1, 1000000) n;
CREATE TABLE sale AS SELECT n AS id, n * 7 % 1000000 AS acct_id FROM generate_series(1, 1000000) n;
ALTER TABLE acct ADD PRIMARY KEY (id), ENABLE ROW LEVEL SECURITY;
ALTER TABLE sale ADD PRIMARY KEY (id);
CREATE ROLE native;
GRANT SELECT (id, tenant, note), UPDATE (note) ON acct TO native;
GRANT SELECT ON sale TO native;
CREATE POLICY own ON acct USING (tenant = 1);
VACUUM ANALYZE;
SQL
cat >"$SCRATCH/row_policy.json" <<'JSON'
{"data-source": {"connection-string": "dbname=row_policy sslmode=disable"},
 "runtime": {"mcp": {"sql-tools": true}},
 "entities": {
  "sale": {"source": "sale", "permissions": [{"role": "anonymous", "actions": ["read"]}]},
  "acct": {"source": "acct", "permissions": [{"role": "anonymous", "actions": [
    {"action": "*", "fields": {"exclude": ["ssn"]}, "policy": {"database": "tenant eq 1"}}]}]}}}
JSON

# measure_latency_ms ROLE SQL: the mean time of SQL, in which 424242 is a placeholder for a random key.
measure_latency_ms() {
  printf '\\set key random(1, 990000)\n%s\n' "${2//424242/:key}" |
    PGOPTIONS="-c role=$1 -c synchronous_commit=off" pgbench -n -T 1 -f - row_policy |
    sed -n 's/^latency average = \(.*\) ms/\1/p'
}

# compare_with_native NAME SQL
compare_with_native() {
  local rewritten
  rewritten=$(bin/postern explain -c "$SCRATCH/row_policy.json" --sql "$2" | jq -Rrs '
    split("\n\n")[1] | reduce capture("\n  [$](?<n>[0-9]+) = \u0027(?<value>.*)\u0027"; "g") as $p
      (split("\n  $")[0]; gsub("[$]\($p.n)"; $p.value | tonumber? // "\u0027\(.)\u0027" | tostring))')
  for _ in 1 2 3; do
    measure_latency_ms postgres "$rewritten"
    measure_latency_ms native "$2"
  done | jq -rs --arg name "$1" '([.[0, 2, 4]] | sort[1]) as $rewritten_ms | ([.[1, 3, 5]] | sort[1]) as $native
    | "| \($name) | \($rewritten_ms) | \($native) | \($rewritten_ms / $native * 100 | round / 100) |"'
}

echo
echo '| Under a row rule | Rewritten, ms | Native, ms | Ratio |'
echo '|---|---|---|---|'
compare_with_native 'By key' 'SELECT id, note FROM acct WHERE id = 424242'
compare_with_native 'A range of 1,000 keys' 'SELECT id, note FROM acct WHERE id BETWEEN 424242 AND 424242 + 999'
compare_with_native 'That range, with LIKE' \
  "SELECT id, note FROM acct WHERE id BETWEEN 424242 AND 424242 + 999 AND note LIKE '%ab%'"
compare_with_native 'A join on keys, 20 rows' \
  'SELECT a.note FROM sale s JOIN acct a ON a.id = s.acct_id WHERE s.id BETWEEN 424242 AND 424242 + 19'
compare_with_native 'ORDER BY key LIMIT 10' 'SELECT id, note FROM acct ORDER BY id LIMIT 10'
compare_with_native 'UPDATE by key' "UPDATE acct SET note = 'x' WHERE id = 424242"
