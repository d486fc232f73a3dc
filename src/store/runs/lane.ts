import type { Subject } from './runs.ts';

/** Names the workflow, agent or connection that a run belongs to. Everything that runs share is shared fairly between these. */
export function laneOf({ space, program, subject }: Subject): string {
  return `${space} ${program} ${subject}`;
}
