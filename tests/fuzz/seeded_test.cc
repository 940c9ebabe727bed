// A short, deterministic run of each fuzz target, without libFuzzer.

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"
#include "tests/support/database.h"

namespace postern::test {
namespace {

// Replaces a random substring of `text` with a random byte or a substring of
// one of `seeds`.
void MutateInput(std::string& text, const std::vector<std::string>& seeds,
                 std::mt19937& rng) {
  const std::string& source_seed = seeds[rng() % seeds.size()];
  const size_t source_offset = rng() % source_seed.size();
  const std::string replacement =
      rng() % 4 == 0 ? std::string(1, static_cast<char>(rng()))
                     : source_seed.substr(source_offset, rng() % 12);
  const size_t target_offset = rng() % (text.size() + 1);
  text.replace(target_offset, rng() % 8, replacement);
}

// A target that detects a violation prints the input and aborts.
TEST(FuzzTest, PreservesInvariantsOfEachTarget) {
  for (const FuzzTarget& target : GetFuzzTargets()) {
    std::mt19937 rng(1);
    for (size_t iteration = 0; iteration < 3000; ++iteration) {
      std::string input = target.seeds[iteration % target.seeds.size()];
      for (size_t mutation_count = iteration % 4; mutation_count > 0;
           --mutation_count)
        MutateInput(input, target.seeds, rng);
      ASSERT_NO_THROW(target.run(input)) << target.name << ": " << input;
    }
  }
}

}  // namespace

}  // namespace postern::test
