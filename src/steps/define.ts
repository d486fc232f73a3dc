import type { z } from 'zod';
import type { StepContext, StepRunner } from '../engine/step-context.ts';
import type { Services } from '../operations/services.ts';
import type { StepKind } from '../workflows/step-kind.ts';

/** All there is to a kind of step: how it is written, checked and drawn (`StepKind`), and how it runs (`StepRunner`). */
export interface StepModule<Keys extends z.ZodRawShape = z.ZodRawShape, Body = unknown>
  extends StepKind<Keys, Body>,
    StepRunner<Body, Services> {}

export type RunContext = StepContext<Services>;

/** Infers the types: `read` is given what `schema` parses, and the functions written after it what `read` returns. */
export function defineStep<Keys extends z.ZodRawShape, Body>(module: StepModule<Keys, Body>): StepModule<Keys, Body> {
  return module;
}
