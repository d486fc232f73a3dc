import { request as http } from 'node:http';
import { request as https } from 'node:https';
import { text } from 'node:stream/consumers';

/** Posts JSON. Through `fetch`, the client would take a tenth of the tests' time. */
export async function postJson(url, headers, body) {
  const options = { method: 'POST', headers: { 'content-type': 'application/json', ...headers } };
  const response = await new Promise((resolve, reject) =>
    (url.startsWith('https:') ? https : http)(url, options, resolve).on('error', reject).end(body),
  );
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}
