import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { standardSignature } from '../apps/builtin/webhook/index.ts';
import { Fault } from '../core/fault.ts';
import type { SignatureRule } from '../workflows/trigger.ts';
import { readHookHeader } from './request.ts';

/** The signatures that a request carries, and the one that the secret yields for it. */
interface Signatures {
  given: string[];
  expected: string;
  /** Seconds since 1970, where the scheme signs a time. */
  signedAt?: string;
}

type Scheme = (header: (name: string) => string, body: Buffer, secret: string) => Signatures;

const TOLERANCE_SECONDS = 300;

function hexHmac(secret: string, lead: string, body: Buffer): string {
  return createHmac('sha256', secret).update(lead).update(body).digest('hex');
}

function bodyScheme(rule: Omit<SignatureRule, 'connection'>): Scheme {
  const { header: name = '', algorithm = 'sha256', encoding = 'hex', prefix = '' } = rule;
  const fold = (text: string): string => (encoding === 'hex' ? text.toLowerCase() : text);
  return (header, body, secret) => ({
    given: [fold(header(name))],
    expected: fold(prefix + createHmac(algorithm, secret).update(body).digest(encoding)),
  });
}

const SCHEMES: Record<NonNullable<SignatureRule['scheme']>, Scheme> = {
  github: bodyScheme({ header: 'x-hub-signature-256', prefix: 'sha256=' }),
  shopify: bodyScheme({ header: 'x-shopify-hmac-sha256', encoding: 'base64' }),
  slack(header, body, secret) {
    const signedAt = header('x-slack-request-timestamp');
    const expected = `v0=${hexHmac(secret, `v0:${signedAt}:`, body)}`;
    return { given: [header('x-slack-signature')], expected, signedAt };
  },
  standard(header, body, secret) {
    const signedAt = header('webhook-timestamp');
    const expected = standardSignature(secret, header('webhook-id'), signedAt, body);
    return { given: header('webhook-signature').split(' '), expected, signedAt };
  },
  stripe(header, body, secret) {
    const given = header('stripe-signature').split(',');
    const signedAt = given.find((item) => item.startsWith('t='))?.slice(2) ?? '';
    return { given, expected: `v1=${hexHmac(secret, `${signedAt}.`, body)}`, signedAt };
  },
};

/** Throws unless exactly these bytes were signed with `secret`, and recently. */
export function checkSignature(
  rule: SignatureRule,
  secret: string,
  { headers, body, now }: { headers: IncomingHttpHeaders; body: Buffer; now: number },
): void {
  const header = (name: string): string => {
    const value = readHookHeader(headers, name);
    if (typeof value === 'string') return value;
    throw new Fault('signature_missing', `The request has no ${name} header. Have its sender sign it.`);
  };
  const { given, expected, signedAt } = (rule.scheme ? SCHEMES[rule.scheme] : bodyScheme(rule))(header, body, secret);
  if (!given.some((signature) => constantTimeEquals(Buffer.from(signature), Buffer.from(expected)))) {
    throw new Fault(
      'signature_mismatch',
      'The signature does not match the body. Check that both sides hold the same secret, and that nothing changes the body on its way.',
    );
  }
  if (signedAt !== undefined && !(Math.abs(now / 1000 - Number(signedAt)) <= TOLERANCE_SECONDS)) {
    throw new Fault(
      'signature_expired',
      `The request was signed more than ${TOLERANCE_SECONDS / 60} minutes from now. Send it afresh, and check both clocks.`,
    );
  }
}

function constantTimeEquals(one: Buffer, other: Buffer): boolean {
  return one.length === other.length && timingSafeEqual(one, other);
}
