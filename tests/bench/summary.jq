# Formats the runs, each {workload, connections, target, postern, peer}, as table
# rows with the median of each workload. With one connection, the ratio is that of
# the median latencies.
def median: sort | .[length / 2 | floor];
def round_to_hundredths: . * 100 | round / 100;

(to_entries | group_by(.value.workload) | sort_by(.[0].key)[] | map(.value))
| map(if .connections == 1 then .peer.p50_ms / .postern.p50_ms
      else .postern.calls_per_s / .peer.calls_per_s end) as $ratios
| [
    .[0].workload,
    .[0].connections,
    (map(.postern.calls_per_s) | median | round),
    (map(.peer.calls_per_s) | median | round),
    "\($ratios | median | round_to_hundredths) (\($ratios | min | round_to_hundredths)–\($ratios | max | round_to_hundredths))",
    .[0].target,
    (map(.postern.p50_ms) | median | round_to_hundredths),
    (map(.peer.p50_ms) | median | round_to_hundredths),
    ([map(.postern.cpu_us) | transpose[] | median | round] | map(tostring) | join(", ")),
    ([map(.peer.cpu_us) | transpose[] | median | round] | map(tostring) | join(", "))
  ]
| "| \(map(tostring) | join(" | ")) |"
