import { expect, test } from 'vitest';
import { deliveries, keeping, MINUTE, republish, timedServer } from './support.ts';

const timed = (options, rest = '') => keeping(`{schedule: {${options}}}`, 'trigger.time', rest);
const timesOf = ({ probe }) => probe.writes.map((time) => time.slice(5, 16)).sort();

test('trigger/duplicate-schedule: each time has one run, on the last version', async () => {
  let server = await timedServer({ start: '2027-01-01T10:01:00Z' });
  const { id } = await server.publish(timed('cron: "*/5 * * * *"'));
  for (const output of [2, 3]) await republish(server, id, timed('cron: "*/5 * * * *"', `output: ${output}`));
  server = await server.restart();
  await server.move('2027-01-01T10:16:00Z');
  await server.call('unpublish', { id, confirm: true });
  await server.move('2027-01-01T10:31:00Z');
  expect(timesOf(server)).toEqual(['01-01T10:05', '01-01T10:10', '01-01T10:15']);
  const runs = await server.services.store.db.selectFrom('runs').select('version').execute();
  expect(runs).toEqual(Array(3).fill({ version: 3 }));
});

async function through(cron, start, hours) {
  const server = await timedServer({ start });
  await server.publish(timed(`cron: "${cron}", timezone: America/New_York`));
  for (let count = 0; count < hours * 3; count++) await server.move(20 * MINUTE);
  return timesOf(server);
}

test('trigger/dst: a skipped time runs once, as the gap ends, and a repeated one runs once', async () => {
  expect(await through('30 2 * * *', '2027-03-14T05:00:00Z', 5)).toEqual(['03-14T07:00']);
  expect(await through('30 1 * * *', '2027-11-07T04:00:00Z', 5)).toEqual(['11-07T05:30']);
});

test.each(['03-14', '11-07'])('trigger/dst: a half-hourly schedule keeps its real spacing on %s', async (day) => {
  const halves = ['04:30', '05:00', '05:30', '06:00', '06:30', '07:00', '07:30', '08:00'];
  expect(await through('*/30 * * * *', `2027-${day}T04:00:00Z`, 4)).toEqual(halves.map((time) => `${day}T${time}`));
});

test('after a year of downtime the last ten times are made up for, and the log tells of the rest', async () => {
  let server = await timedServer();
  const { id } = await server.publish(timed('cron: "* * * * *"'));
  server = await server.restart('2028-01-01T10:30:30Z');
  await server.settle();
  expect(timesOf(server)).toEqual(Array.from({ length: 11 }, (_, index) => `01-01T10:${20 + index}`));
  const [{ reason }] = await deliveries(server, id, 'missed');
  expect(reason.message).toContain('2027-01-01T10:01');
});

test("with catch_up 0 only a punctual time runs, in the workflow's zone", async () => {
  let server = await timedServer();
  const { triggers } = await server.publish(timed('cron: "0 9 * * *", catch_up: 0', 'timezone: Asia/Tokyo'));
  expect(triggers).toMatchObject([{ timezone: 'Asia/Tokyo', next_at: '2027-01-02T00:00:00.000Z' }]);
  server = await server.restart('2027-01-04T05:00:00Z');
  await server.settle();
  await server.move('2027-01-05T00:00:20Z');
  expect(timesOf(server)).toEqual(['01-05T00:00']);
});

test('a new pattern counts from when it is published', async () => {
  const server = await timedServer();
  const { id } = await server.publish(timed('cron: "30 10 * * *"'));
  await republish(server, id, timed('cron: "45 10 * * *"'));
  await server.move(60 * MINUTE);
  expect(timesOf(server)).toEqual(['01-01T10:45']);
});

test.each(['every day', '0 0 31 2 *', '2099-01-01T10:00:00', '0 0 0 1 1 * 2099'])(
  '"%s" is refused as a pattern',
  async (cron) => {
    const server = await timedServer();
    await expect(server.publish(timed(`cron: "${cron}"`))).rejects.toThrow(/cron pattern/);
  },
);

test('a scheduled workflow is run by hand for the time that is given, and takes no other input', async () => {
  const server = await timedServer();
  const { id } = await server.publish(
    'name: Monthly\ntrigger: {schedule: "0 6 1 * *"}\nsteps: [{id: due, set: "{{ trigger.time }}"}]\noutput: "{{ steps.due.output }}"',
  );
  const once = { idempotency_key: 'march' };
  expect((await server.run(id, { time: '2026-03-01T07:00:00+01:00' }, once)).output).toBe('2026-03-01T06:00:00.000Z');
  await expect(server.run(id, { time: '2026-04-01T06:00:00Z' }, once)).rejects.toMatchObject({ code: 'conflict' });
  expect((await server.run(id)).state).toBe('completed');
  for (const input of [{ month: '2026-03' }, { time: '2026-03-01 06:00' }])
    await expect(server.run(id, input)).rejects.toThrow('the time to run it for');
});
