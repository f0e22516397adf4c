// Runs the oidc-provider package on loopback: node oidc_provider.mjs PACKAGES PORT ACCOUNTS_FILE REDIRECT_URI
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [packages, port, accountsFile, redirect] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(createRequire(`${packages}/`).resolve("oidc-provider")));

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "oncue",
      client_secret: "client-secret",
      redirect_uris: [redirect],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  findAccount(_, id) {
    const claims = JSON.parse(readFileSync(accountsFile))[id];
    return claims ? { accountId: id, claims: () => ({ sub: id, ...claims }) } : undefined;
  },
});
// Its built-in pages would fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
provider.listen(port, "127.0.0.1");
