import { spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CLI, freshEnvironment, restClient, scratch } from '../support/server.ts';

// A real file system of 8 MB, mounted in a namespace of its own so that nothing else sees it.
const UNSHARE = ['--user', '--map-root-user', '--mount'];
const canMount = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'none', '/mnt']).status === 0;

async function smallDisk() {
  const folder = scratch();
  const script = 'mount -t tmpfs -o size=8m none "$0" && echo mounted && exec cat';
  const holder = spawn('unshare', [...UNSHARE, 'sh', '-c', script, folder]);
  onTestFinished(() => void holder.kill());
  await once(holder.stdout, 'data');
  const path = (name) => join(`/proc/${holder.pid}/root`, folder, name);
  const env = { ...(await freshEnvironment()), COUNTERSIGN_HOME: join(folder, 'home') };
  const enter = ['--target', String(holder.pid), '--user', '--mount', '--preserve-credentials'];
  return {
    path,
    fill: () => expect(() => writeFileSync(path('filler'), Buffer.alloc(9e6), { flag: 'a' })).toThrow('ENOSPC'),
    free: () => rmSync(path('filler')),
    cli: (...args) => spawnSync('nsenter', [...enter, process.execPath, CLI, ...args], { env, encoding: 'utf8' }),
    /** Its output goes to a file on the same disk. */
    async serve() {
      const command = ['sh', '-c', 'exec "$0" "$1" serve >> "$2/output" 2>&1', process.execPath, CLI, folder];
      const child = spawn('nsenter', [...enter, ...command], { env });
      const exited = once(child, 'exit');
      const kill = (signal) => child.kill(signal) && exited;
      onTestFinished(() => kill('SIGKILL'));
      const read = () => JSON.parse(readFileSync(path('home/server.json'), 'utf8'));
      await expect.poll(() => child.exitCode ?? read().pid).toBe(child.pid);
      const { url, token } = read();
      return { ...restClient(url, token), kill, ready: async () => (await fetch(`${url}/healthz?ready`)).status };
    },
  };
}

describe.skipIf(!canMount)('on a full disk', () => {
  test('a server is not ready, restarts, recovers, and keeps all that it acknowledged', async () => {
    const disk = await smallDisk();
    let server = await disk.serve();
    const { id } = await server.publish('name: Keep\nsteps:\n  - id: a\n    set: { kept: true }');
    const start = () => server.run(id, { text: randomBytes(15_000).toString('hex') }, { wait_seconds: 0 });
    const acknowledged = [];
    const startUntilRefused = async () => {
      for (;;) acknowledged.push((await start()).id);
    };
    acknowledged.push((await start()).id);
    expect(await server.ready()).toBe(200);

    disk.fill();
    await expect(startUntilRefused()).rejects.toMatchObject({ status: 503, code: 'unavailable' });
    await expect.poll(server.ready).toBe(503);

    await server.kill('SIGTERM');
    disk.fill();
    server = await disk.serve();
    expect(await server.ready()).toBe(503);
    await expect(startUntilRefused()).rejects.toMatchObject({ status: 503 });

    // The reserve is used up by now.
    await server.kill('SIGKILL');
    disk.fill();
    server = await disk.serve();
    expect((await server.call('fetch', { id: acknowledged[0] })).id).toBe(acknowledged[0]);

    disk.free();
    await expect.poll(server.ready).toBe(200);
    acknowledged.push((await start()).id);
    const completed = async () => (await server.call('list', { type: 'run', state: 'completed' })).items;
    await expect.poll(async () => (await completed()).map((run) => run.id).sort()).toEqual(acknowledged.sort());
    await expect.poll(() => existsSync(disk.path('home/reserve'))).toBe(true);
  });

  test('a first start says that the disk is full, and leaves nothing that hinders the next', async () => {
    const disk = await smallDisk();
    disk.fill();
    for (const command of ['serve', 'whoami']) {
      const { status, stderr } = disk.cli(command);
      expect([status, stderr]).toEqual([5, expect.stringMatching(/"unavailable".*the disk that holds .*home is full/)]);
    }
    disk.free();
    expect(await (await disk.serve()).ready()).toBe(200);
  });
});
