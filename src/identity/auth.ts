// Load this file only with `import()`. better-auth takes most of a second to load, and requests that use a key do not
// need it.
import { createCimdClientDiscovery } from '@better-auth/cimd';
import { type ClientDiscovery, oauthProvider } from '@better-auth/oauth-provider';
import { type BetterAuthPlugin, betterAuth } from 'better-auth';
import { createAuthEndpoint } from 'better-auth/api';
import { setSessionCookie } from 'better-auth/cookies';
import { CamelCasePlugin } from 'kysely';
import { z } from 'zod';
import { digest } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import { SCOPES } from './caller.ts';
import { documentLookup, fetchClientDocument } from './client-documents.ts';
import { ACCESS_TOKEN_PREFIX, consentKey, OFFLINE_ACCESS } from './oauth.ts';

const SIGN_IN_SECONDS = 30 * 24 * 3600;

/** A better-auth plugin that signs a person in without a password, after our own code has verified who they are. */
const linkSignIn = {
  id: 'link-sign-in',
  endpoints: {
    signInAs: createAuthEndpoint(
      '/sign-in-as',
      { method: 'POST', body: z.object({ id: z.string() }), metadata: { SERVER_ONLY: true } },
      async (context) => {
        const { internalAdapter } = context.context;
        const user = await internalAdapter.findUserById(context.body.id);
        if (!user) throw context.error('NOT_FOUND');
        await setSessionCookie(context, { session: await internalAdapter.createSession(user.id), user });
        return {};
      },
    ),
  },
} satisfies BetterAuthPlugin;

function createClientDiscovery(): ClientDiscovery {
  const discovery = createCimdClientDiscovery({
    metadataProfile: 'mcp-2026-07-28',
    fetchClientMetadataResource: fetchClientDocument,
    // No throttling is needed, since only a signed-in person can cause a fetch. It would also make an immediate retry
    // give a different answer.
    metadataFetchPolicy: { minimumFetchInterval: 0 },
  });
  return {
    ...discovery,
    resolve: (context, id, stored) => (documentLookup.getStore() ? discovery.resolve(context, id, stored) : stored),
  };
}

export type Auth = ReturnType<typeof createAuth>;

/**
 * Configures better-auth. We do not mount its routes. Our own routes call the few that we need, so its sign-up and
 * change-of-email routes are unreachable.
 */
export function createAuth({ store, log, link }: Infrastructure, secret: string) {
  const home = new URL(link('/'));
  return betterAuth({
    baseURL: link('/auth'),
    secret,
    // With `type: 'sqlite'`, better-auth stores only text and integers, as our tables do on both databases. The SQL
    // dialect still comes from our Kysely instance. Its transactions are off, because one on the shared SQLite
    // connection would include unrelated writes.
    database: { db: store.db.withPlugin(new CamelCasePlugin()), type: 'sqlite', transaction: false },
    user: { modelName: 'people' },
    account: { modelName: 'passwords' },
    session: { modelName: 'signIns', expiresIn: SIGN_IN_SECONDS, disableSessionRefresh: true },
    verification: { modelName: 'oauthCode' },
    rateLimit: { enabled: false },
    telemetry: { enabled: false },
    logger: { level: 'error', log: (_, message) => log.debug({}, message) },
    onAPIError: { throw: true },
    advanced: {
      // Cookies are not scoped by port, so two servers on one machine need different cookie names.
      cookiePrefix: `countersign-${digest(secret).slice(0, 8)}`,
      useSecureCookies: home.protocol === 'https:',
      defaultCookieAttributes: { path: home.pathname },
      ipAddress: { disableIpTracking: true },
      database: { validateSchema: false },
    },
    plugins: [
      linkSignIn,
      oauthProvider({
        loginPage: link('/sign-in'),
        consentPage: link('/consent'),
        scopes: [...SCOPES, OFFLINE_ACCESS],
        grantTypes: ['authorization_code', 'refresh_token'],
        allowDynamicClientRegistration: true,
        allowUnauthenticatedClientRegistration: true,
        // Clients with a loopback redirect rarely declare themselves native, and would be refused as web clients.
        clientRegistrationDefaultApplicationType: 'infer',
        extensions: [{ clientDiscovery: createClientDiscovery() }],
        // Use opaque tokens, which stop working as soon as they are revoked. A JWT would stay valid until it expires.
        disableJwtPlugin: true,
        storeTokens: { hash: digest },
        prefix: { opaqueAccessToken: ACCESS_TOKEN_PREFIX, refreshToken: 'cs_refresh_' },
        // A client that lost the answer to a refresh may repeat it.
        refreshTokenReuseInterval: 30,
        postLogin: {
          page: link('/consent'),
          shouldRedirect: () => false,
          consentReferenceId: () => consentKey.getStore(),
        },
      }),
    ],
  });
}
