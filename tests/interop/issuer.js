// An OAuth server on loopback that registers any client and authenticates one user.
import {
  constants,
  createHash,
  generateKeyPairSync,
  randomUUID,
  sign,
} from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const KEYS = {
  rsa: generateKeyPairSync("rsa", { modulusLength: 2048 }),
  ec: generateKeyPairSync("ec", { namedCurve: "P-256" }),
};
const ALGORITHMS = {
  RS256: ["rsa", {}],
  PS256: ["rsa", { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 }],
  ES256: ["ec", { dsaEncoding: "ieee-p1363" }],
};
const encodeSegment = (value) =>
  Buffer.from(JSON.stringify(value)).toString("base64url");

export function signToken(alg, claims) {
  const [kid, options] = ALGORITHMS[alg];
  const content = `${encodeSegment({ alg, kid })}.${encodeSegment(claims)}`;
  const signature = sign("sha256", Buffer.from(content), {
    key: KEYS[kid].privateKey,
    ...options,
  });
  return `${content}.${signature.toString("base64url")}`;
}

// Its tokens have `claims`, and the resource that the client asked for as their audience.
export async function startIssuer(t, alg, claims) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const grants = new Map();
  const routes = {
    "/.well-known/openid-configuration": () => ({
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      registration_endpoint: `${issuer}/register`,
      jwks_uri: `${issuer}/keys`,
      response_types_supported: ["code"],
      subject_types_supported: ["public"],
      id_token_signing_alg_values_supported: [alg],
      code_challenge_methods_supported: ["S256"],
    }),
    "/keys": () => ({
      keys: Object.entries(KEYS).map(([kid, { publicKey }]) => ({
        kid,
        ...publicKey.export({ format: "jwk" }),
      })),
    }),
    "/register": (query, body) => ({
      ...JSON.parse(body),
      client_id: randomUUID(),
    }),
    // Has no login page: redirects an OpenID Connect request immediately.
    "/authorize": (query) => {
      const code = randomUUID();
      grants.set(code, query);
      if (!query.has("nonce")) return { code };
      return {
        location: `${query.get("redirect_uri")}?code=${code}&state=${query.get("state")}`,
      };
    },
    "/token": (query, body) => {
      const form = new URLSearchParams(body);
      const grant = grants.get(form.get("code"));
      const challenge = createHash("sha256")
        .update(form.get("code_verifier"))
        .digest("base64url");
      if (challenge !== grant.get("code_challenge")) return undefined;
      const exp = Math.floor(Date.now() / 1000) + 600;
      const accessClaims = {
        ...claims,
        iss: issuer,
        aud: grant.get("resource"),
        scope: grant.get("scope"),
        exp,
      };
      const idClaims = {
        ...accessClaims,
        aud: grant.get("client_id"),
        nonce: grant.get("nonce"),
      };
      return {
        token_type: "Bearer",
        access_token: signToken(alg, accessClaims),
        ...(idClaims.nonce && { id_token: signToken(alg, idClaims) }),
      };
    },
  };
  server.on("request", async (request, response) => {
    const url = new URL(request.url, issuer);
    const responseBody = routes[url.pathname]?.(
      url.searchParams,
      await text(request),
    );
    if (responseBody?.location)
      return response.writeHead(302, responseBody).end();
    response.writeHead(responseBody ? 200 : 404, {
      "Content-Type": "application/json",
    });
    response.end(JSON.stringify(responseBody ?? {}));
  });
  return issuer;
}
