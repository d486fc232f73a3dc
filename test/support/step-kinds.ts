import * as stepModules from '../../src/steps/index.ts';
import { StepKinds } from '../../src/workflows/step-kind.ts';

/** The built-in kinds, for tests that edit or compile a source without a server. */
export const stepKinds = new StepKinds(Object.values(stepModules));
