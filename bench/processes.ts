import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';

const children = new Set<ChildProcess>();
const folders: string[] = [];

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

/** A folder that is removed when the benchmark ends. */
export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-bench-'));
  folders.push(folder);
  return folder;
}

export function launch(command: string, args: string[], environment: Record<string, string>): ChildProcess {
  const output = process.env.BENCH_VERBOSE ? 'inherit' : 'ignore';
  const child = spawn(command, args, {
    env: { PATH: process.env.PATH, ...environment },
    stdio: ['ignore', output, output],
  });
  children.add(child);
  child.once('exit', () => children.delete(child));
  return child;
}

export async function end(...processes: ChildProcess[]): Promise<void> {
  for (const child of processes.filter((each) => children.has(each))) {
    child.kill('SIGTERM');
    const timer = setTimeout(() => child.kill('SIGKILL'), 10_000);
    await once(child, 'exit');
    clearTimeout(timer);
  }
}

/** Repeats `attempt` until it does not throw, and returns its result. */
export async function until<T>(attempt: () => T | Promise<T>, limitMs = 120_000): Promise<T> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await delay(5);
    }
  }
}

/** The resident memory of these processes together. */
export function residentMib(pids: (number | undefined)[]): number {
  const sizes = execFileSync('ps', ['-o', 'rss=', '-p', pids.join(',')], { encoding: 'utf8' });
  return (
    sizes
      .trim()
      .split(/\s+/)
      .reduce((sum, kib) => sum + Number(kib), 0) / 1024
  );
}

/** A process's peak resident memory. Works only on Linux. */
export function peakMib(pid: number | undefined): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

const MS_PER_TICK = 10;

/** The CPU time of a process and its children, so far. Works only on Linux. */
export function cpuMs(pid: number | undefined): number {
  const read = (name: string): string => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  // These are its own user and system time, and that of the children that have ended.
  const ticks = read('stat')
    .replace(/^.*\) /, '')
    .split(' ')
    .slice(11, 15);
  const children = read(`task/${pid}/children`).split(' ').filter(Boolean);
  const times = [...ticks.map((each) => Number(each) * MS_PER_TICK), ...children.map((child) => cpuMs(Number(child)))];
  return times.reduce((sum, ms) => sum + ms, 0);
}
