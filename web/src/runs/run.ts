import type { Run } from '../../../src/catalogue/results/index.ts';

export function isAtWork(state: string | undefined): boolean {
  return state === 'queued' || state === 'processing';
}

export function lengthOf({ created_at, finished_at }: Pick<Run, 'created_at' | 'finished_at'>): number | undefined {
  return finished_at === null ? undefined : Date.parse(finished_at) - Date.parse(created_at);
}
