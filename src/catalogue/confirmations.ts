import { z } from 'zod';
import { defineOperation } from './operation.ts';

const id = z.string().max(300).describe('The last part of the confirmation link.');

export const confirmationOperations = [
  defineOperation({
    name: 'get_confirmation',
    title: 'Read a call that waits for your confirmation',
    description:
      'Show the summary of a call that one of your own clients could not get you to confirm, and what has become of it. A key cannot read it.',
    input: z.strictObject({ id }),
    result: 'Confirmation',
    scope: 'read',
    class: 'read',
    forPeople: true,
  }),
  defineOperation({
    name: 'answer_confirmation',
    title: 'Confirm or decline a call',
    description:
      'Carry out exactly the call that a confirmation link stands for, once, or decline it. It is refused if its summary has changed. Only the person whose client made the call can, signed in to the web app.',
    input: z.strictObject({ id, answer: z.enum(['confirm', 'decline']).describe('confirm carries the call out.') }),
    result: 'Confirmation',
    scope: 'read',
    class: 'write',
    forPeople: true,
    hints: { destructive: true, openWorld: true },
  }),
] as const;
