import { serveJobs } from '../../workers/serve.ts';
import { callLiquidFilter, newLiquidContext } from './filters/liquid.ts';
import { compilePattern } from './patterns.ts';

/** One of LiquidJS's filters, or a `matches`. */
export type TextJob = { text: string } & ({ filter: string; args: unknown[] } | { pattern: string });

export interface TextOutcome {
  result: unknown;
  usedMs: number;
}

serveJobs((job: TextJob): TextOutcome => {
  const start = performance.now();
  const result =
    'pattern' in job
      ? compilePattern(job.pattern).test(job.text)
      : callLiquidFilter(job.filter, newLiquidContext(), job.text, job.args);
  return { result, usedMs: performance.now() - start };
});
