// A seeded pseudorandom generator.
import { createHash } from "node:crypto";

export function createRandom(seed) {
  let state = createHash("sha256").update(seed).digest().readUInt32BE() || 1;
  // Returns an integer from `min` to `max`, by xorshift.
  function nextInt(min, max) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return min + ((state >>> 0) % (max - min + 1));
  }
  return { nextInt, pick: (items) => items[nextInt(0, items.length - 1)] };
}
