// Serves an OpenID Connect issuer, and prints its URL and then 1,000 users' tokens.
import { signToken, startIssuer } from "../interop/issuer.js";

const iss = await startIssuer({ after() {} }, "RS256", {});
const exp = Math.floor(Date.now() / 1000) + 86400;
const claims = { iss, aud: "bench", exp, roles: ["teller"], branch: 10 };
const tokens = Array.from({ length: 1000 }, (_, i) =>
  signToken("RS256", { ...claims, sub: `user${i}` }),
);
console.log([iss, ...tokens, "ready"].join("\n"));
