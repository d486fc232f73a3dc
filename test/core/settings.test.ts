import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Settings } from '../../src/settings/settings.ts';
import { scratch } from '../support/server.ts';

function settingsOf(environment, config?) {
  const home = join(scratch(), 'home');
  mkdirSync(home);
  if (config) writeFileSync(join(home, 'config.json'), JSON.stringify(config));
  return new Settings({ COUNTERSIGN_HOME: home, ...environment });
}

test('a variable wins over config.json, an empty one is unset, and values come typed', () => {
  const settings = settingsOf(
    { COUNTERSIGN_MAX_RUNS: '7', COUNTERSIGN_PORT: '', COUNTERSIGN_PUBLIC_URL: 'https://example.com/a/' },
    { max_runs: 9, port: 0, allowed_hosts: ['a.test', 'b.test'], client_documents: false, COUNTERSIGN_SPACE: 2 },
  );
  const names = ['max_runs', 'port', 'public_url', 'allowed_hosts', 'client_documents', 'space', 'retention_days'];
  expect(names.map((name) => settings.get(name))).toEqual([
    7,
    0,
    'https://example.com/a',
    ['a.test', 'b.test'],
    false,
    '2',
    90,
  ]);
});

test.each([
  ['port', '70000', 'from 0 to 65535'],
  ['max_runs', '0', 'from 1'],
  ['retention_days', '1e3', 'a whole number'],
  ['max_backlog', '9'.repeat(30), 'a whole number'],
  ['log_level', 'loud', '`warn`'],
  ['client_documents', 'of', '`off`'],
  ['public_url', 'example.com', 'https://'],
])('%s of %s is refused by name, with where it was set and what it takes', (name, value, expected) => {
  const variable = `COUNTERSIGN_${name.toUpperCase()}`;
  expect(() => settingsOf({ [variable]: value }).check()).toThrow(`${variable} is "${value}"`);
  const inFile = settingsOf({}, { [name]: value });
  expect(() => inFile.check()).toThrow(`"${name}" in ${inFile.file('config.json')}`);
  expect(() => inFile.check()).toThrow(expected);
  expect(inFile.get('host')).toBe('127.0.0.1');
});

test.each(['SECRET_KEY', 'NEW_SECRET_KEY', 'DATABASE_URL'])('a wrong %s is not repeated', (name) => {
  const settings = settingsOf({ [`COUNTERSIGN_${name}`]: 'mysql://u:hunter2@db' });
  expect(() => settings.check()).toThrow(new RegExp(`^COUNTERSIGN_${name} is not valid(?!.*hunter2)`));
});

test('keys of config.json that are no setting are known', () => {
  expect(settingsOf({}, { retention_day: 1, port: 1, COUNTERSIGN_HOST: '::1' }).unknownKeys()).toEqual([
    'retention_day',
  ]);
});
