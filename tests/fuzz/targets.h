#ifndef POSTERN_TESTS_FUZZ_TARGETS_H_
#define POSTERN_TESTS_FUZZ_TARGETS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern::test {

// One parser or rewriter, with the invariants that it must satisfy for any
// input.
struct FuzzTarget {
  const char* name;
  // Aborts if an invariant is violated.
  void (*run)(const std::string& input);
  std::vector<std::string> seeds;
};

// Returns all fuzz targets. Some start a PostgreSQL server on their first run
// to load a real catalog.
absl::Span<const FuzzTarget> GetFuzzTargets();

}  // namespace postern::test

#endif  // POSTERN_TESTS_FUZZ_TARGETS_H_
