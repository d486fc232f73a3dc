import { fstatSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Logger } from 'pino';
import type { Log } from '../core/log.ts';
import type { Settings } from '../settings/settings.ts';

const MAX_UNWRITTEN_BYTES = 1_000_000;

/** Logs JSON lines to stderr. pino is loaded on the first message, which keeps start-up fast. */
export function createLog(settings: Settings): Log {
  let logger: Logger | undefined;
  const level = settings.get('log_level');
  const at = (name: keyof Log) => (fields: object, message: string) => {
    if (name === 'debug' && level !== 'debug') return;
    logger ??= createLogger(level);
    logger[name](fields, message);
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** A full disk must not end the server. Its lines wait in memory, up to a limit, until they can be written. */
function createLogger(level: string): Logger {
  const pino: typeof import('pino') = createRequire(import.meta.url)('pino');
  // In its asynchronous mode pino flushes as the process exits, and on a full disk it would try for ever.
  const destination = pino.destination({ dest: 2, sync: fstatSync(2).isFile(), maxLength: MAX_UNWRITTEN_BYTES });
  return pino(
    { level },
    destination.on('error', () => {}),
  );
}
