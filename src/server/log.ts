import { createRequire } from 'node:module';
import type { Logger } from 'pino';
import type { Log } from '../core/log.ts';
import type { Settings } from '../settings/settings.ts';

/** Logs JSON lines to stderr. pino is loaded on the first message, which keeps start-up fast. */
export function createLog(settings: Settings): Log {
  let logger: Logger | undefined;
  const level = settings.get('log_level');
  const at = (name: keyof Log) => (fields: object, message: string) => {
    if (name === 'debug' && level !== 'debug') return;
    const pino: typeof import('pino') = createRequire(import.meta.url)('pino');
    logger ??= pino({ level }, pino.destination(2));
    logger[name](fields, message);
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
