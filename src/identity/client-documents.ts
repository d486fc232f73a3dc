// A client ID metadata document lets an MCP client sign in without registering: its id is an HTTPS URL, and the JSON
// there gives its name and redirect addresses. better-auth's plugin validates, caches and stores the document. This
// file decides when it is fetched, and which of its fields count.
import { AsyncLocalStorage } from 'node:async_hooks';
import { isFault, messageOf } from '../core/fault.ts';
import { isObject, type JsonObject, readJson } from '../core/json.ts';

/** A GET that reaches only public addresses and follows no redirect, since anyone can choose the URL. */
export type GuardedGet = (
  url: string,
  signal?: AbortSignal,
) => Promise<{ status: number; headers: Record<string, string | string[] | undefined>; body: Buffer }>;

export interface DocumentLookup {
  get: GuardedGet;
  /** Why the document could not be used. The plugin would report any such failure as a network error. */
  failure?: string;
}

/**
 * Set only while a signed-in person's consent request is checked. At other times the stored client is used. So an
 * anonymous request cannot make this server fetch a URL, and a token refresh works even if the client's host is down.
 */
export const documentLookup = new AsyncLocalStorage<DocumentLookup>();

export async function fetchClientDocument(url: unknown, init?: RequestInit): Promise<Response> {
  const lookup = documentLookup.getStore() as DocumentLookup;
  try {
    const { status, headers, body } = await lookup.get(String(url), init?.signal ?? undefined);
    if (status !== 200) throw new Error(`Its address answered ${status}.`);
    const document = readJson(new TextDecoder().decode(body), 'It');
    if (!isObject(document)) throw new Error('It is not a JSON object.');
    return Response.json(usedFields(document), {
      headers: { 'cache-control': String(headers['cache-control'] ?? '') },
    });
  } catch (error) {
    lookup.failure = isFault(error, 'private_address') ? 'It is at a private address.' : messageOf(error);
    throw error;
  }
}

/**
 * Keeps only the fields that we use, as registration does. In particular, this drops every field with a URL that the
 * server might fetch.
 */
function usedFields(document: JsonObject): JsonObject {
  const { client_id, client_name, redirect_uris, application_type } = document;
  // ChatGPT prefers a signed assertion, and falls back to PKCE alone where a server does not offer that.
  const methods = [document.token_endpoint_auth_method ?? 'none', document.token_endpoint_auth_methods_supported];
  if (!methods.flat().includes('none'))
    throw new Error('It does not allow the token_endpoint_auth_method "none", the only one that is offered here.');
  const grant_types = document.grant_types ?? ['authorization_code', 'refresh_token'];
  return { client_id, client_name, redirect_uris, application_type, grant_types };
}
