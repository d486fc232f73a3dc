import { appendFileSync } from 'node:fs';
import { Fault, messageOf } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';

/** The `GUMLOOP_*` settings that hold for every Gumloop account. */
export interface GumloopPolicy {
  /** Writes are hidden and refused. */
  isReadOnly: boolean;
  /** Writes are listed, and refused. */
  blocksWrites: boolean;
  trustsConfirm: boolean;
  auditLog: string | undefined;
  retries: number;
  timeoutMs: number;
  intervalMs: number;
}

export function gumloopPolicy(settings: Settings): GumloopPolicy {
  return {
    isReadOnly: settings.get('GUMLOOP_READ_ONLY'),
    blocksWrites: !settings.get('GUMLOOP_ALLOW_DESTRUCTIVE'),
    trustsConfirm: settings.get('GUMLOOP_CONFIRM') === 'model',
    auditLog: settings.get('GUMLOOP_AUDIT_LOG'),
    retries: settings.get('GUMLOOP_MAX_RETRIES'),
    timeoutMs: settings.get('GUMLOOP_REQUEST_TIMEOUT_MS'),
    intervalMs: settings.get('GUMLOOP_MIN_REQUEST_INTERVAL_MS'),
  };
}

/** Records a decision about a write, before the write is sent. It holds no body, which could hold secrets. */
export function audit({ auditLog }: GumloopPolicy, entry: object): void {
  if (auditLog === undefined) return;
  try {
    appendFileSync(auditLog, `${JSON.stringify({ time: new Date().toISOString(), ...entry })}\n`, { mode: 0o600 });
  } catch (error) {
    throw new Fault(
      'invalid_setting',
      `Nothing was sent, since GUMLOOP_AUDIT_LOG cannot be written: ${messageOf(error)}. Correct it.`,
    );
  }
}
