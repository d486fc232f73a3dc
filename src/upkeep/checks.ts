import { CLOCK_TOLERANCE_MS, isoTime } from '../core/clock.ts';
import type { StoreStats } from './stats.ts';

export type HealthCheck = { name: string; status: 'ok' | 'warning' | 'failed'; message: string };

const LOW_DISK_BYTES = 1_000_000_000;
const FULL_DISK_BYTES = 50_000_000;
const MAX_TIMER_LAG_MS = 60_000;

const formatBytes = (bytes: number): string => `${Math.ceil(bytes / 1_000_000).toLocaleString('en')} MB`;

function warnIf(isWrong: boolean, name: string, wrong: string, right: string): HealthCheck {
  return isWrong ? { name, status: 'warning', message: wrong } : { name, status: 'ok', message: right };
}

export function evaluateHealth(stats: StoreStats, dialect: string): HealthCheck[] {
  const { held, failingTriggers, failedNotices, freeBytes } = stats;
  const free = `${formatBytes(freeBytes)} are free on the data folder's disk.`;
  const disk = warnIf(freeBytes < LOW_DISK_BYTES, 'disk', `${free} Make room, or lower the retention settings.`, free);
  const store = `${dialect}, ${formatBytes(stats.databaseBytes)}, opened by the secret key. Processes at work: ${stats.processes}.`;
  return [
    { name: 'store', status: 'ok', message: store },
    freeBytes < FULL_DISK_BYTES ? { ...disk, status: 'failed' } : disk,
    warnIf(
      held.timers > 0,
      'held',
      `Held since a restore: runs ${held.runs}, triggers ${held.triggers}, timers ${held.timers}. \`countersign held\` shows them, and \`countersign release\` lets them go on.`,
      'Nothing is held.',
    ),
    warnIf(
      failingTriggers > 0,
      'triggers',
      `Failing triggers: ${failingTriggers}. \`countersign list_deliveries --id <workflow>\` gives the cause.`,
      'No trigger is failing.',
    ),
    warnIf(
      failedNotices > 0,
      'notices',
      `Notices never delivered: ${failedNotices}. \`countersign list_notices --state failed\` gives the cause.`,
      'No notice has failed.',
    ),
    checkTimers(stats),
    checkClock(stats),
  ];
}

function checkTimers({ timers: { lagMs, outside }, slowConnection }: StoreStats): HealthCheck {
  const seconds = (ms: number): number => Math.round(ms / 1000);
  const problems = [
    lagMs > MAX_TIMER_LAG_MS &&
      `Due work is ${seconds(lagMs)} s late. Unless the server has just started, see its log, or add a worker.`,
    outside &&
      outside.lagMs > MAX_TIMER_LAG_MS &&
      `Notices or polls through the connection "${slowConnection ?? outside.connection}" are ${seconds(outside.lagMs)} s late. Check that its service answers.`,
  ].filter(Boolean);
  return warnIf(problems.length > 0, 'timers', problems.join(' '), 'Due work is on time.');
}

function checkClock({ timers: { clockReached }, clockSkewMs }: StoreStats): HealthCheck {
  const problems = [
    Math.abs(clockSkewMs) > CLOCK_TOLERANCE_MS &&
      `This machine's clock is ${Math.round(Math.abs(clockSkewMs) / 1000)} s ${clockSkewMs > 0 ? 'ahead of' : 'behind'} the database's. Synchronise both.`,
    clockReached !== undefined &&
      `The clock was set back from ${isoTime(clockReached)}. Schedules and polls go on, but a scheduled time that has run already does not run again, and an expiry that was set then keeps its date.`,
  ].filter(Boolean);
  return warnIf(problems.length > 0, 'clock', problems.join(' '), 'No change of the clock affects due work.');
}
