import { fileURLToPath } from 'node:url';
import { freePort } from '../test/support/postgres.ts';
import { launch, until } from './processes.ts';

/** Starts a minimal HTTP server that counts the requests from workflow steps. Returns its URL. */
export async function startCounter(): Promise<string> {
  const port = await freePort();
  launch(process.execPath, [fileURLToPath(new URL('peers/counter.js', import.meta.url))], { PORT: String(port) });
  const url = `http://127.0.0.1:${port}`;
  await until(() => countOf(url));
  return url;
}

/** How many steps have been posted so far. */
export async function countOf(counter: string): Promise<number> {
  return Number(await (await fetch(`${counter}/count`)).text());
}
