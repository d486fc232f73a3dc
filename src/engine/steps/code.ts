import { LIMITS } from '../../core/limits.ts';
import { fill } from '../../parameters/given.ts';
import type { StepHandler } from '../frame.ts';
import { runCode } from '../sandbox/sandbox.ts';

const LONGEST_MS = 60_000;

export const codeStep: StepHandler<'code'> = async (step, { variables, execution, version }) => {
  try {
    return await runCode({
      source: step.source,
      input: step.input === undefined ? null : fill(step.input, variables),
      trigger: variables.trigger,
      steps: variables.steps,
      timeoutMs: Math.min(step.timeoutMs ?? LIMITS.codeMs, LONGEST_MS),
      key: `${version.space}:${execution.run.subject}`,
    });
  } finally {
    await execution.yieldIfNeeded();
  }
};
