import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** A service that counts the writes that it is sent, by path. `answer` may hold a reply back. */
export async function startLedger(answer = async (_path, _body) => ({})) {
  const counts = new Map();
  const server = createServer(async (request, response) => {
    let body = '';
    try {
      for await (const chunk of request.setEncoding('utf8')) body += chunk;
    } catch {
      return;
    }
    counts.set(request.url, (counts.get(request.url) ?? 0) + 1);
    const reply = await answer(request.url, body);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply ?? {}));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, counts, count: (path) => counts.get(path) ?? 0 };
}

/** A step that posts to the connection named "ledger". */
export const post = (id, url, rest = {}) => ({
  id,
  app: 'http',
  action: 'request',
  connection: 'ledger',
  params: { method: 'POST', url },
  ...rest,
});
