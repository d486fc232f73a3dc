import { z } from 'zod';
import { confirm, cursor, defineOperation } from './operation.ts';

export const upkeepOperations = [
  defineOperation({
    name: 'read_metrics',
    title: 'Read the metrics',
    description:
      "The whole server's metrics as {text} in Prometheus's format, as GET /metrics gives them: runs by state, pending asks, failing triggers, disk and memory. Changes nothing.",
    input: z.strictObject({}),
    result: 'Metrics',
    scope: 'read',
    class: 'read',
  }),
  defineOperation({
    name: 'check_server',
    title: 'Check the server',
    description:
      'Look for what needs an operator: a full disk, work held since a restore, failing triggers, undelivered notices, late timers. Gives {checks}, each with a status and the next step. Changes nothing.',
    input: z.strictObject({}),
    result: 'ServerChecks',
    scope: 'admin',
    class: 'read',
  }),
  defineOperation({
    name: 'list_held',
    title: 'List what a restore has held',
    description:
      'The triggers and unfinished runs of every space that are held since a restore, with counts. They do nothing until a person releases them. Changes nothing.',
    input: z.strictObject({ cursor }),
    result: 'HeldPage',
    scope: 'admin',
    class: 'read',
  }),
  defineOperation({
    name: 'release_held',
    title: 'Release what a restore has held',
    description:
      'Let one held run, session or trigger go on, or with all, everything. A run goes on from where the backup saw it, so a write that it made after the backup is sent again: cancel such a run first. Gives the counts of what is still held.',
    input: z.strictObject({
      id: z.string().optional().describe('An id from list_held, or that of a session.'),
      all: z.boolean().optional().describe('Everything, with notices and retention.'),
      catch_up: z
        .boolean()
        .optional()
        .describe('Schedules and polls make up for the time since the backup. By default they start from now.'),
      confirm,
    }),
    result: 'HeldCounts',
    scope: 'admin',
    class: 'write',
    confirm: 'handler',
    forPeople: true,
    hints: { destructive: true, openWorld: true },
  }),
] as const;
