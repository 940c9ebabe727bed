// The libFuzzer entry point. FUZZ_TARGET names the target, and CORPUS the
// directory to which its seeds are written.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/fuzz/targets.h"

namespace postern::test {
namespace {

const FuzzTarget& GetSelectedTarget() {
  static const FuzzTarget& selected_target = []() -> const FuzzTarget& {
    for (const FuzzTarget& target : GetFuzzTargets()) {
      if (absl::NullSafeStringView(std::getenv("FUZZ_TARGET")) == target.name)
        return target;
    }
    for (const FuzzTarget& target : GetFuzzTargets())
      std::cout << target.name << "\n";
    std::exit(EXIT_SUCCESS);
  }();
  return selected_target;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  int seed_count = 0;
  for (const std::string& seed : GetSelectedTarget().seeds)
    std::ofstream(absl::StrCat(std::getenv("CORPUS"), "/seed", ++seed_count))
        << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  GetSelectedTarget().run(std::string(data, data + size));
  return 0;
}

}  // namespace postern::test
