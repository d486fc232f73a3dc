import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import type { HttpResponse } from '../../../connections/http-client.ts';
import { REDIRECT_STATUSES } from '../../../connections/redirects.ts';
import type { ErrorCode } from '../../../core/error-codes.ts';
import { Fault, messageOf } from '../../../core/fault.ts';
import { asText, type Json, readJson } from '../../../core/json.ts';
import { LIMITS, megabytes } from '../../../core/limits.ts';
import { mask, secretSpellings } from '../../../core/mask.ts';
import { parseMediaType, textOfBody } from '../../../core/media-types.ts';
import { retryAfterSeconds } from '../../../core/retry-after.ts';
import { excerpt } from '../../added/loose.ts';
import { fromBytes } from '../rows.ts';

const DECOMPRESSORS = new Map([
  ['gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

/** `{status, headers, body}`. A failing status is thrown. `secrets` are those that the request carried. */
export async function outputOf(response: HttpResponse, origin: string, secrets: string[]): Promise<Json> {
  if (response.status >= 400) throw await faultOf(response, origin, secrets);
  if (REDIRECT_STATUSES.includes(response.status) && response.status !== 303) throw deadEnd(response.status, origin);
  // A cookie is a credential that we know nothing of, and so could not mask.
  const { 'set-cookie': _, ...headers } = response.headers;
  return { status: response.status, headers, body: await bodyOf(response) };
}

/** For a redirect that `send` could not follow. Only a 303 says that the request was carried out all the same. */
function deadEnd(status: number, origin: string): Fault {
  return new Fault(
    'redirected',
    `${origin} answered ${status}, a redirect that loops or leads to no web address. Check the address and its credentials.`,
    { details: { status }, uncertain: true },
  );
}

async function faultOf(response: HttpResponse, origin: string, secrets: string[]): Promise<Fault> {
  const { status } = response;
  const body = await bodyOf(response).catch(() => null);
  // Masked before it is cut, since half a secret would no longer be recognised.
  const said = excerpt(mask(asText(body ?? ''), secretSpellings(secrets)));
  const lead = `${origin} answered ${status}${said && `: ${said}`}.`;
  if (status === 401 && secrets.length > 0) {
    return new Fault('reconnect_needed', `${lead} Have a person renew the connection's credentials.`, {
      details: { status },
    });
  }
  const details = { status, retry_after_seconds: retryAfterSeconds(response.headers['retry-after']) };
  if (status === 429) return new Fault('rate_limited', `${lead} Try again later.`, { details });
  const next = status >= 500 ? 'Check that the service is working.' : 'Check the request and its credentials.';
  return new Fault('app_error', `${lead} ${next}`, { details, uncertain: status >= 500 });
}

/** A reply's body as JSON where it is that, else as text where it is that, else as `{base64}`. */
async function bodyOf({ headers, body }: HttpResponse): Promise<Json> {
  if (body.length === 0) return null;
  const encoding = headers['content-encoding'];
  const bytes = encoding === undefined ? body : await decompress(body, String(encoding).toLowerCase());
  const mediaType = parseMediaType(String(headers['content-type'] ?? ''));
  const text = textOfBody(bytes, mediaType);
  if (text === undefined) return fromBytes(bytes);
  try {
    return /[/+]json\b/.test(mediaType.type) ? readJson(text, 'The reply') : text;
  } catch {
    // The request has been carried out, so a mislabelled reply must not make it look failed.
    return text;
  }
}

async function decompress(body: Buffer, encoding: string): Promise<Buffer> {
  try {
    return (await DECOMPRESSORS.get(encoding)?.(body, { maxOutputLength: LIMITS.outputBytes })) ?? body;
  } catch (error) {
    const [code, cause]: [ErrorCode, string] =
      (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE'
        ? ['too_large', `is over the limit of ${megabytes(LIMITS.outputBytes)}. Ask for less at a time`]
        : ['app_error', `is not valid ${encoding}: ${messageOf(error)}. Check the service`];
    throw new Fault(code, `The reply ${cause}.`, { uncertain: true });
  }
}
