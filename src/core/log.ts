/** The logger, as the rest of the code sees it. Never pass it a secret. */
export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;
