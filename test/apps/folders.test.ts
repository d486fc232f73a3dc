import { appendFileSync, linkSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { freshEnvironment, HOMES, scratch } from '../support/server.ts';
import { smtpServer } from '../support/smtp.ts';
import { keeping, MINUTE, timedServer } from '../triggers/support.ts';
import { connected } from './connected.ts';

const inline = (filename, content) => ({ filename, base64: Buffer.from(content).toString('base64') });

async function folders(server = undefined) {
  // A hard link to the server's data needs a folder on the same disk.
  const [readFolder, saveFolder, outside] = [scratch(HOMES), scratch(), scratch()];
  const app = await connected('files', { readFolder, saveFolder }, server);
  const save = (filename, content, rest = {}) => app.act('saveFile', { file: inline('a', content), filename, ...rest });
  return { ...app, readFolder, saveFolder, outside, save };
}

test('a file is read, saved and mailed with every byte', async () => {
  const { readFolder, saveFolder, call, publish, run } = await folders();
  const mail = await smtpServer();
  await call('create_connection', { app: 'smtp', name: 'mail', settings: mail.settings });
  const bytes = Buffer.from(Array.from({ length: 1_500_000 }, (_, index) => index % 251));
  writeFileSync(join(readFolder, 'Größe 1.pdf'), bytes);
  const { id } = await publish(`name: Pass on
steps:
  - {id: list, app: files, action: listFiles, connection: it, params: {extensions: ["*.PDF"]}}
  - {id: read, app: files, action: readFile, connection: it, params: {path: "{{ steps.list.output.files[0].path }}"}}
  - {id: save, app: files, action: saveFile, connection: it, params: {file: "{{ steps.read.output }}", subfolder: 2027/01}}
  - id: send
    app: smtp
    action: sendEmail
    connection: mail
    params:
      to: [ann@example.com]
      subject: Files
      attachments:
        - "{{ steps.read.output }}"
        - "{{ trigger.input.none | default: nil }}"
        - {filename: lines.csv, base64: YQpi}`);
  expect((await run(id, {}, { mock: {} })).steps[2].output.path).toBe('2027/01/Größe 1.pdf');
  expect(await run(id, {})).toMatchObject({ state: 'completed' });
  expect(readFileSync(join(saveFolder, '2027/01/Größe 1.pdf')).equals(bytes)).toBe(true);
  const [first, second] = mail.messages[0].attachments;
  expect([first.filename, first.contentType, first.content.equals(bytes)]).toEqual([
    'Größe 1.pdf',
    'application/pdf',
    true,
  ]);
  expect([second.contentType, String(second.content)]).toEqual(['text/csv', 'a\nb']);
});

test("no email is sent without its file, or with another run's", async () => {
  const { readFolder, call, act, publish, run } = await folders();
  const mail = await smtpServer();
  await call('create_connection', { app: 'smtp', name: 'mail', settings: mail.settings });
  writeFileSync(join(readFolder, 'a.txt'), 'private');
  const { id, triggers } = await publish(`name: Send
trigger: webhook
steps:
  - {id: send, app: smtp, action: sendEmail, connection: mail, params: {to: [a@example.com], subject: S, attachments: "{{ trigger.body.file }}"}}`);
  expect((await run(id, {})).error.message).toContain('attachments cannot be filled in');
  expect((await run(id, { file: 'a.txt' })).error.message).toContain('attachments needs files');
  const file = await act('readFile', { path: 'a.txt' });
  const { base64: _, url: __, ...value } = file;
  const { run_id } = await (
    await fetch(triggers[0].url, { method: 'POST', body: JSON.stringify({ file: value }) })
  ).json();
  await expect
    .poll(async () => (await call('fetch', { id: run_id })).error?.message)
    .toContain('was not received or made here');
  expect(mail.messages).toEqual([]);
});

test('a save replaces nothing, also when several want one name at once', async () => {
  const { saveFolder, save } = await folders();
  const contents = ['one', 'two', 'six', 'ten'];
  const saved = await Promise.all(contents.map((content) => save('a.txt', content)));
  expect(saved.map(({ path }) => readFileSync(join(saveFolder, path), 'utf8'))).toEqual(contents);
  expect(await save('a.txt', 'six')).toEqual({ ...saved[2], is_new: false });
  await expect(save('a.txt', 'new', { ifExists: 'fail' })).rejects.toMatchObject({ code: 'conflict' });
  expect(readdirSync(saveFolder).sort()).toEqual(['a (2).txt', 'a (3).txt', 'a (4).txt', 'a.txt']);
});

test('a save stays in its folder', async () => {
  const { saveFolder, outside, save } = await folders();
  symlinkSync(outside, join(saveFolder, 'link'));
  symlinkSync(join(outside, 'target.txt'), join(saveFolder, 'b.txt'));
  expect((await save('../up.txt', 'x')).path).toBe('_.._up.txt');
  expect((await save('b.txt', 'x')).path).toBe('b (2).txt');
  expect((await save(`${'é'.repeat(300)}.pdf`, 'x')).path).toBe(`${'é'.repeat(118)}.pdf`);
  for (const subfolder of ['..', 'a/../..', '.ssh', 'link', 'link/inner'])
    await expect(save('a.txt', 'x', { subfolder })).rejects.toThrow(/must stay inside|is a link/);
  expect(readdirSync(outside)).toEqual([]);
});

test('a read stays in its folder, and each setting allows only its own use', async () => {
  const { readFolder, outside, act, call, save, environment } = await folders();
  writeFileSync(join(outside, 'b.txt'), 'x');
  writeFileSync(join(readFolder, '.env'), 'x');
  writeFileSync(join(environment.COUNTERSIGN_HOME, 'own.txt'), 'x');
  symlinkSync(join(outside, 'b.txt'), join(readFolder, 'b.txt'));
  symlinkSync(outside, join(readFolder, 'link'));
  mkdirSync(join(readFolder, 'inner'));
  expect(await act('listFiles', {})).toEqual({ files: [] });
  linkSync(join(environment.COUNTERSIGN_HOME, 'own.txt'), join(readFolder, 'own.txt'));
  for (const path of ['b.txt', 'link/b.txt', '../b.txt', '.env', 'inner', 'own.txt', join(outside, 'b.txt')])
    await expect(act('readFile', { path })).rejects.toThrow(/must stay inside|is a link|does not exist|data folder/);

  writeFileSync(join(outside, 'rows.csv'), 'a\n1\n');
  await call('update_connection', {
    connection: 'it',
    settings: { folder: outside },
  });
  await call('pick_file', { connection: 'it', file: 'rows.csv' });
  await call('update_connection', { connection: 'it', settings: { readFolder: null, saveFolder: null } });
  expect(await act('readFile', { file: 'rows.csv' })).toMatchObject({ filename: 'rows.csv', size: 4 });
  await expect(save('a.txt', 'x')).rejects.toThrow('set its saveFolder');
  await expect(act('readFile', { path: 'b.txt' })).rejects.toThrow('set its readFolder');
  const source =
    'name: Save\nsteps: [{id: save, app: files, action: saveFile, params: {file: "{{ trigger.input.a }}"}}]';
  await expect(call('create', { type: 'workflow', source })).rejects.toThrow('set its saveFolder');
});

test('each new file starts one run, and only once it has stopped changing', async () => {
  const server = await timedServer();
  const { readFolder, publish } = await folders(server);
  const write = (name, text) => appendFileSync(join(readFolder, name), text);
  write('old.txt', 'old');
  await publish(`name: Watch
trigger: {app: files, trigger: newFile, connection: it, params: {quietSeconds: 0}}
steps:
  - {id: keep, app: probe, action: write, params: {value: "{{ trigger.output.path }} {{ trigger.output.file.text }} {{ trigger.output.replaces }}"}}`);
  const poll = async () => {
    await server.move(MINUTE);
    return server.probe.writes.splice(0).sort();
  };
  for (const name of ['slow.txt', 'quick.txt', 'a.pdf.crdownload', '~$book.xlsx']) write(name, 'one');
  write('empty.txt', '');
  expect(await poll()).toEqual([]);
  write('slow.txt', 'two');
  expect(await poll()).toEqual(['quick.txt one false']);
  write('old.txt', 'er');
  expect(await poll()).toEqual(['slow.txt onetwo false']);
  expect(await poll()).toEqual(['old.txt older true']);
  for (let number = 0; number < 120; number++) write(`${number}.txt`, 'x');
  expect(await poll()).toEqual([]);
  expect(new Set(await poll()).size).toBe(120);
  expect(await poll()).toEqual([]);
});

test('a file that is too large starts a run that says so, and holds up no other', async () => {
  const server = await timedServer({ environment: await freshEnvironment({ COUNTERSIGN_MAX_FILE_MEGABYTES: '1' }) });
  const { readFolder, publish } = await folders(server);
  await publish(keeping('{app: files, trigger: newFile, connection: it, params: {quietSeconds: 0}}', 'trigger.output'));
  writeFileSync(join(readFolder, 'large.bin'), Buffer.alloc(2 ** 20 + 1));
  writeFileSync(join(readFolder, 'small.bin'), 'x');
  await server.move(MINUTE);
  await server.move(MINUTE);
  expect(server.probe.writes.toSorted((one, other) => one.path.localeCompare(other.path))).toMatchObject([
    { file: null, error: expect.stringContaining('over the limit of 1 MB') },
    { file: { filename: 'small.bin', size: 1 }, error: null },
  ]);
});
