import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium, type Page } from 'playwright-core';
import type { Server } from './countersign.ts';
import { startModel, startSeededServer } from './operations.ts';
import { end, scratch } from './processes.ts';
import { table, timed } from './report.ts';

declare const document: { querySelector(selector: string): unknown };

/** A page is usable once it has its heading and nothing on it is loading. */
async function waitUntilUsable(page: Page): Promise<void> {
  await page.waitForFunction(() => document.querySelector('main h1') && !document.querySelector('.loading'));
  const [fault] = await page.getByRole('alert').allTextContents();
  if (fault) throw new Error(`${page.url()}: ${fault}`);
}

const TURNS = 200;
const FILES = 2_000;

/** Creates an agent with a long session and a folder with many files, and returns the paths of their pages. */
async function createLargeFixtures({ call }: Server): Promise<string[]> {
  const settings = { baseUrl: await startModel() };
  await call('create_connection', { app: 'openai-compatible', name: 'llm', settings });
  const source = JSON.stringify({
    name: 'Helper',
    model: { connection: 'llm', name: 'gpt-4o' },
    instructions: 'Help.',
  });
  const { id: agent_id } = await call('create', { type: 'agent', source });
  const session_id = 'sess_long';
  await call('create_session', { agent_id, session_id, confirm: true });
  for (let turn = 0; turn < TURNS; turn++)
    await call('send_message', { session_id, input: 'Some **words**. '.repeat(60), confirm: true });
  const folder = scratch();
  for (let file = 0; file < FILES; file++) writeFileSync(join(folder, `${file}.csv`), 'n\n1\n');
  const { id } = await call<{ id: string }>('create_connection', { app: 'files', name: 'files', settings: { folder } });
  const connection = `/connections/${id.split(':').at(-1)}`;
  return ['/agents/helper', `/sessions/${session_id}`, connection, `${connection}/pick`];
}

async function timePages(server: Server): Promise<Map<string, number>> {
  const { url, call } = server;
  const newest = async (type: string, state?: string): Promise<string | undefined> =>
    (await call<{ items: { id: string }[] }>('list', { type, state })).items[0]?.id;
  const paths = [
    ...['', '?state=closed', '?state=rejected'].map((query) => `/${query}`),
    `/asks/${await newest('ask')}`,
    ...['', '?state=approval_required', '?state=completed', '?state=failed'].map((query) => `/runs${query}`),
    `/runs/${await newest('run', 'completed')}`,
    `/runs/${await newest('run', 'approval_required')}`,
    ...['steps', 'source', 'runs', 'runs&state=failed', 'trigger', 'versions'].map((tab) => `/workflows/w1?tab=${tab}`),
    ...['workflows', 'agents', 'connections', 'apps', 'people', 'keys', 'audit', 'profile'].map((name) => `/${name}`),
    ...['/apps/sqlite', '/connect/smtp', '/new/workflow', '/new/agent'],
    ...(await createLargeFixtures(server)),
  ];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
  const page = await browser.newPage();
  const timings = new Map<string, number>();
  const time = async (name: string, act: () => Promise<unknown>): Promise<void> =>
    void timings.set(name, await timed(() => act().then(() => waitUntilUsable(page))));
  try {
    const link = await call<{ url: string }>('create_sign_in_link', {});
    await time('The sign-in link, with nothing cached', () =>
      page.goto(link.url).then(() => page.waitForURL(`${url}/`)),
    );
    for (const path of paths) await time(path, () => page.goto(url + path));
    await page.goto(url);
    await time('A search that finds no ask', async () => {
      await page.getByRole('searchbox').fill('no ask has these words');
      await page.waitForFunction(() => document.querySelector('.queue .empty'));
    });
    return timings;
  } finally {
    await browser.close();
  }
}

/** How soon each page of the web app is usable in Chromium, on an empty store and a full one. */
export async function pages(): Promise<void> {
  const stores: Map<string, number>[] = [];
  for (const isFull of [false, true]) {
    const { server } = await startSeededServer(isFull);
    stores.push(await timePages(server));
    await end(server.child);
  }
  const [empty = [], full = []] = stores.map((timings) => [...timings]);
  table(
    ['Page', 'Empty store, ms', 'Full store, ms'],
    full.map(([name, ms], index) => [name, empty[index]?.[1] ?? '', ms]),
  );
}
