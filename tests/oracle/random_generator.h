#ifndef POSTERN_TESTS_ORACLE_RANDOM_GENERATOR_H_
#define POSTERN_TESTS_ORACLE_RANDOM_GENERATOR_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace postern::test {

// A seeded pseudorandom generator.
class RandomGenerator {
 public:
  explicit RandomGenerator(uint32_t seed)
      : engine_(seed), literal_engine_(~seed) {}

  // Returns a generator that makes the same choices as this one, except for
  // literals.
  RandomGenerator CloneWithOtherLiterals(uint32_t offset) const {
    RandomGenerator clone = *this;
    clone.literal_engine_.seed(clone.literal_engine_() + offset);
    return clone;
  }

  // Returns an integer in [0, `upper_bound`).
  int NextInt(size_t upper_bound) {
    return static_cast<int>(engine_() % upper_bound);
  }
  // Like NextInt(), for a value that no other choice depends on.
  int NextLiteral(size_t upper_bound) {
    return static_cast<int>(literal_engine_() % upper_bound);
  }
  std::string PickLiteral(const std::vector<std::string>& candidates) {
    return candidates[NextLiteral(candidates.size())];
  }
  bool SampleBernoulli(int probability_percent) {
    return NextInt(100) < probability_percent;
  }

  template <typename Element>
  const Element& PickElement(const std::vector<Element>& items) {
    return items[NextInt(items.size())];
  }
  std::string PickString(const std::vector<std::string>& candidates) {
    return PickElement(candidates);
  }

 private:
  std::mt19937 engine_;
  std::mt19937 literal_engine_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_ORACLE_RANDOM_GENERATOR_H_
