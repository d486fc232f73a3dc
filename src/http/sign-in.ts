import { z } from 'zod';
import { displayName, emailAddress } from '../catalogue/people.ts';
import { reasonsOf } from '../catalogue/reasons.ts';
import { Fault } from '../core/fault.ts';
import { OWNER } from '../identity/caller.ts';
import { RateLimit } from '../identity/rate-limit.ts';
import type { Cookies } from '../identity/sign-ins.ts';
import type { Services } from '../operations/services.ts';
import { clientAddressOf, type Http, type HttpContext, headerOf, readJsonBody, reply } from './context.ts';
import { requireCsrfHeader } from './credentials.ts';

/** The body limit for routes that need no credential. */
export const MAX_SIGN_IN_BYTES = 64 * 1024;

const token = z.string();
const password = z.string().max(1000);
const linkSchema = z.object({ token });
const passwordSchema = z.object({ email: emailAddress, password });
const acceptanceSchema = z.object({ token, name: displayName.optional(), password });

/** Checks the CSRF header, then reads and validates a JSON body that the web app has posted. */
export async function readPosted<Schema extends z.ZodType>(c: HttpContext, schema: Schema): Promise<z.output<Schema>> {
  requireCsrfHeader(c);
  const parsed = schema.safeParse(await readJsonBody(c, MAX_SIGN_IN_BYTES), { reportInput: true });
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.slice(0, 5);
  const faults = issues.map(({ path, message }) => `${path.join('.') || 'The body'}: ${message}.`);
  throw new Fault('invalid_request', `${faults.join(' ')} Correct it and try again.`, {
    details: { reasons: reasonsOf(issues) },
  });
}

export function mountSignIn(http: Http, services: Services): void {
  const { links, signIns } = services.identity;
  // Links have their own limit, so that password guessing through a shared proxy cannot lock the owner out.
  const badLinks = new RateLimit(services, 'sign-in-link', { attempts: 20, seconds: 60 });
  const badPasswords = new RateLimit(services, 'sign-in', { attempts: 20, seconds: 60 });

  http.post('/auth/link', async (c) => {
    const posted = await readPosted(c, linkSchema);
    await badLinks.countFailure(clientAddressOf(c), () => links.admitOwner(posted.token));
    return replyWithCookies(c, await signIns.begin(OWNER));
  });
  http.post('/auth/sign-in', async (c) => {
    const posted = await readPosted(c, passwordSchema);
    const isKnown = await signIns.browsers.knows(posted.email, headerOf(c, 'cookie'));
    const verify = (): Promise<string> => signIns.verify(posted.email, posted.password, isKnown);
    // A stranger may share a known browser's address, as everyone does behind a proxy that is not trusted.
    const personId = await (isKnown ? verify() : badPasswords.countFailure(clientAddressOf(c), verify));
    return replyWithCookies(c, await signIns.begin(personId));
  });
  http.post('/auth/invitation', async (c) => {
    const posted = await readPosted(c, linkSchema);
    return reply(c, await badLinks.countFailure(clientAddressOf(c), () => links.describe(posted.token)));
  });
  http.post('/auth/accept', async (c) => {
    const posted = await readPosted(c, acceptanceSchema);
    const { personId, space } = await badLinks.countFailure(clientAddressOf(c), () =>
      links.accept(posted.token, { ...posted, cookie: headerOf(c, 'cookie') }),
    );
    return replyWithCookies(c, await signIns.begin(personId), { space });
  });
  http.post('/auth/sign-out', async (c) => {
    requireCsrfHeader(c);
    return replyWithCookies(c, await signIns.end(headerOf(c, 'cookie') ?? ''));
  });
  // A new password voids the cookie of every known browser, so the one that has set it needs another.
  http.use('/api/v1/operations/update_profile', async (c, next) => {
    await next();
    const principal = c.res.ok ? c.get('caller').principal : undefined;
    if (principal?.signIn) setCookies(c, await signIns.browsers.remember(principal.personId));
  });
}

function setCookies(c: HttpContext, cookies: Cookies): void {
  for (const cookie of cookies) c.header('set-cookie', cookie, { append: true });
}

function replyWithCookies(c: HttpContext, cookies: Cookies, body: object = {}): Response {
  setCookies(c, cookies);
  return reply(c, body);
}
